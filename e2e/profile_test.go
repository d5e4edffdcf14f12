package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/sinks/elastic/document"
	"github.com/usersync/usersync/tools/testenv"
)

func TestTheSpecificationsQueryWorksOnADefaultIndex(t *testing.T) {
	t.Parallel()
	if testenv.Profile() == document.Lean {
		r := rig.Bare(t)
		delete(r.Env, "ES_PROFILE")
		assert.Contains(t, r.Run("migrate", "--reference-schema").Stderr, "USERSYNC_ES_PROFILE=lean", "an engine without the analyzers is told what to do")
		return
	}
	r := rig.New(t, rig.Env{"ES_PROFILE": "lean"})
	r.Start()
	company := rig.NewID()
	yulia, natalya, other := rig.NewUser(company), rig.NewUser(company), rig.NewUser(company)
	yulia.First, yulia.Middle, yulia.Last, yulia.Phone, yulia.Email = "Юлия", "Фёдоровна", "Щукина", "+79165550022", "sales.ekb77@example.com"
	natalya.First, natalya.Middle, natalya.Last, natalya.Phone, natalya.Email = "Natalya", "", "Tsvetkova", "+79038741369", "office@example.com"
	other.First, other.Middle, other.Last, other.Phone, other.Email = "Глеб", "Львович", "Романов", "+74951837461", "boss@example.com"
	r.Publish(yulia, natalya, other)
	r.Settle()
	found := func(query string) (ids []string) {
		var answer struct {
			Hits struct {
				Hits []struct {
					ID string `json:"_id"`
				}
			}
		}
		r.MustEngine(http.MethodPost, "/"+r.Alias+"/_refresh", "")
		require.NoError(t, json.Unmarshal(r.MustEngine(http.MethodPost, "/"+r.Alias+"/_search?routing="+company, `{"query":`+query+`}`), &answer))
		for _, hit := range answer.Hits.Hits {
			ids = append(ids, hit.ID)
		}
		return ids
	}
	multiMatch := func(term, fuzziness string) []string {
		return found(fmt.Sprintf(`{"multi_match":{"query":%q,"fuzziness":%q,"fields":["FullNameSearch","NameTranslit","PhoneDigits","EmailPrefix"]}}`, term, fuzziness))
	}
	r.RequireDoc(yulia) // which refreshes the index
	assert.Contains(t, r.MustRun("search", "--company", company, "Щук"), yulia.ID, "usersync's own search needs only the lean profile")

	delete(r.Env, "ES_PROFILE")
	assert.Contains(t, r.MustRun("doctor"), "`usersync rebuild` would add the specification's analyzers")
	r.MustRun("rebuild")
	assert.NotContains(t, r.MustRun("doctor"), "would add")
	for _, term := range []string{
		"Щук", "ЩУКИНА", "Щукиной", "Юлии", "Федоровне", "Shchukina", "Shch", "7916555", "0022", "5550", "8 (916) 555-00-22", "sales", "ekb7", "sales.ekb77@example.com",
	} {
		assert.Equal(t, []string{yulia.ID}, multiMatch(term, "0"), term)
		assert.Equal(t, yulia.ID, append(multiMatch(term, "AUTO"), "")[0], term)
	}
	for _, term := range []string{"Щкуина", "Щукена", "Schukina"} {
		assert.Equal(t, []string{yulia.ID}, multiMatch(term, "AUTO"), term)
	}
	assert.Equal(t, []string{natalya.ID}, multiMatch("Цветкова", "0"))
	assert.Empty(t, multiMatch("Петухов", "AUTO"))
	for field, text := range map[string]string{"FirstName": "юлию", "MiddleName": "Фёд", "LastName": "Щукину"} {
		assert.Equal(t, []string{yulia.ID}, found(fmt.Sprintf(`{"match":{%q:%q}}`, field, text)), field)
	}
}
