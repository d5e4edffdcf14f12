package secured

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/stack"
)

var roleRow = regexp.MustCompile("(?m)^\\| (\\w+) \\| `.* \\| (`.*`) \\|$")

func TestTheDocumentedRolesCoverTheirCommandsOnElasticsearch(t *testing.T) {
	t.Parallel()
	hash, err := bcrypt.GenerateFromPassword([]byte(secret), bcrypt.MinCost)
	require.NoError(t, err)
	// Every user also gets the anonymous role, so it allows nothing but the wait for the start.
	files := map[string]string{"config/roles.yml": "starting: {cluster: ['cluster:monitor/health']}\n"}
	for _, row := range roleRow.FindAllStringSubmatch(documented(t, "Elasticsearch privileges"), -1) {
		files["config/roles.yml"] += fmt.Sprintf("us_%s: {indices: [{names: ['identity-users*'], privileges: [%s]}]}\n", row[1], strings.ReplaceAll(row[2], "`", ""))
		files["config/users"] += row[1] + ":" + string(hash) + "\n"
		files["config/users_roles"] += "us_" + row[1] + ":" + row[1] + "\n"
	}
	engine, err := stack.StartSearch(t.Context(), stack.SearchOptions{
		Engine: stack.Elasticsearch, HeapMB: 512, QuickStart: true, Files: files,
		Settings: map[string]string{"xpack.security.enabled": "true", "xpack.security.authc.anonymous.roles": "starting"},
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, engine.Close()) })
	as := func(role string) rig.Env { return rig.Env{"ES_USERNAME": role, "ES_PASSWORD": secret} }
	r := rig.New(t, rig.SearchOnly, as("owner"), rig.Env{"ES_URLS": engine.URL(), "ES_ALIAS": "identity-users", "ES_PROFILE": "lean"})

	assert.Contains(t, diagnosis(r, as("reader")), "403")
	mustRun(r, as("writer"), "doctor")
	writer := r.Start(as("writer"), rig.Env{"RECONCILE_INTERVAL": "1s", "VERIFY_GRACE": "0s"})
	user, leaver := rig.NewUser(rig.NewID()), rig.NewUser(rig.NewID())
	r.Publish(user, leaver)
	r.Settle(r.SearchGroup)
	user = user.MovedTo(rig.NewID())
	r.Publish(user, leaver.MovedTo(""))
	r.Settle(r.SearchGroup)
	for _, command := range [][]string{{"verify", "--grace=0s"}, {"verify", "--repair", "--grace=0s"}, {"resync", user.ID}, {"explain", user.ID}} {
		mustRun(r, as("writer"), command...)
	}
	assert.Contains(t, mustRun(r, as("reader"), "search", "--company", user.Company, user.Last), user.ID)
	assert.Contains(t, mustRun(r, as("reader"), "status"), "identity-users-v1")
	assert.NotContains(t, writer.Logs(), "answered 403")

	assert.NotZero(t, r.RunWith(as("writer"), "rebuild").Code)
	mustRun(r, as("owner"), "rebuild")
	r.Publish(user.Renamed("Орлова"))
	r.Settle(r.SearchGroup)
	mustRun(r, as("owner"), "rebuild", "--rollback")
	mustRun(r, as("writer"), "verify", "--grace=0s")
}
