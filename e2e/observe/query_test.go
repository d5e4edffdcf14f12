package observe

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
)

func TestGokasQueryPageKeepsWhatIsTypedAsText(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.Env{"ONLY": "crm"})
	u, replica := rig.NewUser(""), r.Start()
	r.Publish(u)
	r.Settle(r.CRMGroup)
	table := "/query/" + r.CRMGroup + "-table/"

	for path, want := range map[string]string{
		table + u.ID:                            "&#34;Version&#34;: 1",
		table + url.PathEscape("<marquee>"):     "the key must be a UserId",
		"/query/" + url.PathEscape("<marquee>"): "&lt;marquee&gt;",
		table + url.PathEscape("{"+u.ID+"}"):    "&#34;Version&#34;: 1",
	} {
		status, page := replica.Get(path)
		require.Equal(t, http.StatusOK, status)
		require.Contains(t, page, want)
		require.NotContains(t, page, "<marquee>")
	}
}
