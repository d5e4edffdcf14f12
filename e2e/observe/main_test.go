// Package observe tests what operators see of usersync: the admin page in a
// browser, traces, logs, and the files in deploy/.
package observe

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/faultproxy"
	"github.com/usersync/usersync/tools/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// proxied returns a proxy to the host of a URL, and the URL that goes through it.
func proxied(t *testing.T, address string) (*faultproxy.Proxy, string) {
	t.Helper()
	u, err := url.Parse(address)
	require.NoError(t, err)
	proxy := testenv.Proxy(t, u.Host)
	u.Host = proxy.Addr()
	return proxy, u.String()
}

// requireNoPersonalData also refuses masked values, which only logs may have.
func requireNoPersonalData(t *testing.T, text string, users ...rig.User) {
	t.Helper()
	require.NotContains(t, text, "***")
	for _, u := range users {
		for _, personal := range []string{u.First, u.Middle, u.Last, u.Phone[2:], u.Email} {
			require.NotContains(t, text, personal)
		}
	}
}

// conflicted returns a user, not yet published, whose number is on another card of the tenant, and the user's own card.
func conflicted(r *rig.Rig) (user rig.User, card string) {
	user, tenant := rig.NewUser(rig.NewID()), rig.NewID()
	r.AddCard(tenant, "", user.Phone)
	return user, r.AddCard(tenant, user.ID, rig.NewPhone())
}

// undialable returns a user whom the CRM makes a dead letter of.
func undialable() rig.User {
	u := rig.NewUser(rig.NewID())
	u.Phone = "+0 not a number"
	return u
}
