package admin

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAProbeAsksOnceForManyReadersAndNeverForNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked := 0
		p := &probe[int]{rest: time.Second, timeout: time.Minute, ask: func(context.Context) (int, error) {
			time.Sleep(time.Second)
			asked++
			return asked, nil
		}}
		for range 10 {
			require.Nil(t, p.read().Value, "a reader does not wait")
		}
		time.Sleep(restPerWork * time.Second)
		require.Equal(t, 1, *p.read().Value)
		time.Sleep(time.Hour)
		require.Equal(t, 1, *p.read().Value, "the last read came while a slow question was resting")
		time.Sleep(time.Hour)
		require.Equal(t, 2, *p.read().Value)
		time.Sleep(time.Hour)
	})
}

func TestAProbeReportsAServiceThatStaysSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &probe[int]{rest: time.Hour, timeout: askTimeout, ask: func(ctx context.Context) (int, error) {
			<-ctx.Done()
			return 0, ctx.Err()
		}}
		p.read()
		time.Sleep(2 * askTimeout)
		require.Equal(t, "no answer in 5s", p.read().Error)
	})
}
