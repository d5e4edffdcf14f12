package e2e

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/sinks/elastic/document"
	"github.com/usersync/usersync/tools/testenv"
)

// step publishes a snapshot and requires that the index ends with it.
func step(r *rig.Rig, u rig.User) rig.User {
	r.T.Helper()
	r.Publish(u)
	r.Settle(r.SearchGroup)
	r.RequireDoc(u)
	return u
}

func TestDocument_Join(t *testing.T) {
	r, _ := running(t, rig.SearchOnly)
	u := step(r, rig.NewUser(""))
	u = step(r, u.MovedTo(rig.NewID()))

	for field, word := range map[string]string{
		"FirstName": "юлия", "MiddleName": "Сергеевна", "FullNameSearch": "Щукина", "NameTranslit": "shchukina",
		"PhoneDigits": u.Phone[1:], "EmailPrefix": "yulia", "Type": "Agent", "UserId": u.ID,
	} {
		require.Equal(t, testenv.Profile() == document.Full || field == "Type" || field == "UserId", r.Matches(u.ID, field, word), field)
	}
	var stored struct {
		Source map[string]json.RawMessage `json:"_source"`
	}
	require.NoError(t, json.Unmarshal(r.MustEngine(http.MethodGet, "/"+r.Alias+"/_doc/"+u.ID+"?routing="+u.Company, ""), &stored))
	require.ElementsMatch(t, []string{"UserId", "CompanyId", "Type", "Status", "IsActive", "SchemaVersion", "UpdatedAt", "IndexedAt", "Version", "Checksum"},
		slices.Collect(maps.Keys(stored.Source)), "no name, phone or email is stored")
	require.Equal(t, r.Alias+"-v1", r.Docs(u.ID)[0].Index)
}

func TestDocument_MoveOnASharedShard(t *testing.T) {
	r, _ := running(t, rig.SearchOnly)
	home, sameShard, _ := r.Companies()
	u := step(r, rig.NewUser(home))
	u = step(r, u.MovedTo(sameShard))
	step(r, u.MovedTo(home))
}

func TestDocument_MoveToAnotherShard(t *testing.T) {
	r, _ := running(t, rig.SearchOnly)
	home, _, otherShard := r.Companies()
	u := step(r, rig.NewUser(home))
	u = step(r, u.MovedTo(otherShard))
	step(r, u.MovedTo(home))
}

func TestDocument_Block(t *testing.T) {
	r, _ := running(t, rig.SearchOnly)
	u := step(r, rig.NewUser(rig.NewID()))
	for status, active := range map[string]bool{"Blocked": false, "Invited": true, "Archived": false, "Active": true} {
		u = step(r, u.Next(func(u *rig.User) { u.Status = status }))
		require.Equal(t, active, r.Docs(u.ID)[0].Source.IsActive, status)
	}
}

func TestDocument_Leave(t *testing.T) {
	r, replica := running(t, rig.SearchOnly)
	member := step(r, rig.NewUser(rig.NewID()))
	left := step(r, member.MovedTo(""))
	require.EqualValues(t, 1, replica.Metric("identity_user_search_deleted_documents_total"))

	r.Send(member)
	r.Settle(r.SearchGroup)
	r.RequireDoc(left)
}

func TestDocument_NullValue(t *testing.T) {
	r, _ := running(t, rig.SearchOnly)
	u := step(r, rig.NewUser(rig.NewID()))

	r.Produce(u.Tombstone())
	r.Settle(r.SearchGroup)
	require.Empty(t, r.Docs(u.ID))

	r.Send(u)
	r.Settle(r.SearchGroup)
	require.Empty(t, r.Docs(u.ID), "the erased version stays erased")

	step(r, u.Renamed("Белова"))
}

func TestDocument_CopiesThatTheTableNeverSawAreFound(t *testing.T) {
	for _, shards := range []string{"1", "3"} {
		t.Run(shards+" shards", func(t *testing.T) {
			r, _ := running(t, rig.SearchOnly, rig.Env{"ES_SHARDS": shards})
			home, other := rig.NewID(), rig.NewID()
			if shards != "1" {
				home, _, other = r.Companies()
			}
			r.MustEngine(http.MethodPut, "/"+r.Alias+"/_settings", `{"refresh_interval":"-1"}`)

			moves, leaves, erased, ahead := rig.NewUser(home), rig.NewUser(home), rig.NewUser(home), rig.NewUser(home)
			for _, u := range []rig.User{moves, leaves, erased.Renamed("Белова"), ahead.MovedTo(other)} {
				r.Plant(u)
			}
			r.Send(moves.MovedTo(other), leaves.MovedTo(""), ahead)
			r.Produce(erased.Tombstone())
			r.Settle(r.SearchGroup)
			r.RequireDoc(moves.MovedTo(other))
			r.RequireDoc(leaves.MovedTo(""))
			r.RequireDoc(ahead.MovedTo(other))
			require.Empty(t, r.Docs(erased.ID))

			skips := step(r, rig.NewUser(home))
			r.Plant(skips.MovedTo(other))
			step(r, skips.MovedTo(other).MovedTo(home))
		})
	}
}
