package main

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestCatchUpIsShuffledWithEachUsersVersionsAscending(t *testing.T) {
	d := newDataset(traffic{users: 1000, events: 10_000}, twoCards)
	last, owners := map[int]int64{}, map[string]int{}
	var inTurn, newPhones int
	for i, e := range d.backlog {
		require.Equal(t, max(last[e.user], enteredVersion)+1, e.version)
		last[e.user] = e.version
		phone := phoneAt(e.user, e.version)
		if owner, taken := owners[phone]; taken {
			require.Equal(t, e.user, owner, "two users have one phone")
		}
		owners[phone] = e.user
		if phone != phoneAt(e.user, e.version-1) {
			newPhones++
		}
		if e.user == i%1000 {
			inTurn++
		}
	}
	require.Less(t, inTurn, 100)
	require.InDelta(t, 1000, newPhones, 150)
}

func TestAChosenWorkloadBringsOnlyWhatItNeeds(t *testing.T) {
	for only, want := range map[string]string{
		"replay-crm":   "catchup-crm:usersync+replay",
		"catchup-crm":  "catchup-crm:usersync",
		"moves":        "distinct-search:usersync moves-search:usersync",
		"scale-search": "distinct-search:usersync:ceiling-own scale-search:usersync:ceiling-own",
	} {
		planned, err := plan(options{Only: []string{only}})
		require.NoError(t, err)
		var got []string
		for _, w := range planned {
			text := w.name()
			for _, c := range w.contenders {
				text += ":" + c.name
			}
			got = append(got, strings.TrimSuffix(text+"+"+w.sequel, "+"))
		}
		require.Equal(t, want, strings.Join(got, " "))
	}
	_, err := plan(options{Only: []string{"memory", "memroy"}})
	require.ErrorContains(t, err, `"memroy"`)
}

func TestTargetsAreJudgedOnMediansAndOnlyWhereMeasured(t *testing.T) {
	r := newReport(options{})
	for _, measured := range []float64{900, 150, 100} {
		r.add("distinct-search", usersync.name, sample{steadyRate: measured})
	}
	r.add("distinct-search", bento.name, sample{steadyRate: 100})
	r.add("memory", usersync.name, sample{peakRSS: 250})
	r.conclude()
	require.Equal(t, []comparison{
		{"distinct-search", "usersync / bento", 1.5, ">= 2", "missed"},
		{"memory", "peak resident MB", 250, "<= 250", "met"},
	}, r.Comparisons)
}

func testBench(t *testing.T) *bench {
	t.Helper()
	t.Setenv(testenv.KafkaVar, strings.Join(testenv.Brokers(t), ","))
	t.Setenv(testenv.PostgresVar, testenv.Database(t))
	t.Setenv(testenv.SearchVar, testenv.SearchURL(t))
	b, err := openBench(t.Context(), options{Binary: rig.Binary(t), Profile: testenv.Profile(), Reuse: true, Timeout: 2 * time.Minute})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, b.close()) })
	return b
}

func TestChecksRefuseWrongOutput(t *testing.T) {
	ctx, b := t.Context(), testBench(t)
	s := &site{bench: b, workload: workload{sink: bothSinks}, contender: usersync, data: newDataset(traffic{users: 50, events: 150}, twoCards)}
	defer func() { require.NoError(t, s.own.close()) }()
	require.NoError(t, s.prepare(ctx))

	checkCards := func() error {
		return s.inDatabase(ctx, s.name, func(conn *pgx.Conn) error { return s.data.checkCards(ctx, conn) })
	}
	checkIndex := func() (int, error) { return s.index.check(ctx, s.data) }
	require.ErrorContains(t, checkCards(), "should be")
	_, err := checkIndex()
	require.ErrorContains(t, err, "has no document")

	_, err = s.measure(ctx, usersync.run)
	require.NoError(t, err)

	s.data.stream = []event{{user: 7, version: 99}}
	outdated, err := checkIndex()
	require.NoError(t, err)
	require.Equal(t, 1, outdated)
	s.data.stream = nil

	_, err = s.index.call(ctx, http.MethodDelete, "/_doc/"+userID(7).String()+"?routing="+companyID(7).String(), nil)
	require.NoError(t, err)
	_, err = checkIndex()
	require.ErrorContains(t, err, "has no document")

	require.NoError(t, s.inDatabase(ctx, s.name, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "update crm.client_search_documents set phone_digits = '7' where tenant_id = $1", companyID(7))
		return err
	}))
	require.ErrorContains(t, checkCards(), "should be")
}
