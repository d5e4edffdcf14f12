package draft

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"uuid"

	"github.com/usersync/usersync/events"
)

// Enums drafts names for the values of Status and Type that have none. sent are snapshots
// from the topic, rows their users in the table, and stored every pair of values that the table has.
// A number is named only where one side has the name that the other's number stands for.
func Enums(file *Section, sent []events.User, rows map[uuid.UUID]events.User, stored []events.User) {
	for _, f := range [...]events.Field{events.FieldStatus, events.FieldType} {
		valueOf := func(u events.User) string { return *u.Texts()[f] }
		hasName := func(value string) bool {
			_, err := strconv.Atoi(value)
			return err != nil && (f != events.FieldStatus || events.KnownStatus(value) != "")
		}
		// meanings has, for each value with no name, the names that stand opposite it.
		meanings := map[string]map[string]bool{}
		for _, u := range slices.Concat(sent, stored) {
			if value := valueOf(u); value != "" && !hasName(value) && isShown(value) {
				meanings[events.EnumKey(value)] = map[string]bool{}
			}
		}
		for _, u := range sent {
			if row := rows[u.ID]; row.Version == u.Version {
				for value, opposite := range map[string]string{valueOf(u): valueOf(row), valueOf(row): valueOf(u)} {
					if names := meanings[events.EnumKey(value)]; names != nil && hasName(opposite) && isShown(opposite) {
						names[opposite] = true
					}
				}
			}
		}
		for _, value := range slices.SortedFunc(maps.Keys(meanings), func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) }) {
			section := file.In("enums").In(f.String())
			switch names := slices.Collect(maps.Keys(meanings[value])); {
			case len(names) == 1:
				section.guess(value, scalar(names[0]), "the topic and the users table have one for the other.")
			case f == events.FieldStatus:
				section.ask(value, "name", "what is Status %s in the producer's enum? A search shows only Invited and Active users.", value)
			default:
				section.ask(value, "name", "what is Type %s in the producer's enum?", value)
			}
		}
	}
}

func isShown(value string) bool {
	n, err := strconv.Atoi(value)
	return err == nil && n < 100_000 || events.ShownName(value) != events.Unshown
}
