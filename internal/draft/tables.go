package draft

import (
	"context"
	"errors"
	"iter"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/usersync/usersync/internal/host"
	"github.com/usersync/usersync/internal/mapping"
)

// synonyms are what other schemas call our columns, likeliest first. A section's own entry goes before the general one.
var synonyms = map[string]string{
	"users.id": "user_id account_id", "clients.id": "client_id customer_id contact_id", "client_id": "customer_id contact_id card_id id",
	"company_id":       "organization_id organisation_id org_id agency_id employer_id tenant_id",
	"tenant_id":        "agency_id company_id organization_id organisation_id org_id",
	"investor_user_id": "identity_user_id user_id account_id investor_id",
	"first_name":       "given_name name_first forename", "middle_name": "patronymic patronymic_name name_middle second_name", "last_name": "surname family_name name_last",
	"phone_number": "phone mobile mobile_phone mobile_number telephone", "email": "email_address mail",
	"type": "user_type kind account_type role", "status": "user_status state account_status", "version": "aggregate_version user_version revision row_version",
	"updated_at": "modified_at updated_on modified_on last_modified last_modified_at modified updated updated_at_utc",
	host.Deleted: "deleted_on removed_at removed is_deleted deleted deleted_at_utc", host.Version: "identity_version",
	"full_name": "name display_name search_name", "phone_digits": "digits phone phone_number",
}

// Table drafts the section of one of the host's tables, and any session settings that its policies ask for.
// It returns the table and the access as drafted, and whether usersync could read the table so.
func Table(ctx context.Context, file *Section, pool *pgxpool.Pool, role *host.Role, name string, access host.Access) (host.Table, host.Access, bool, error) {
	table := host.Table{Name: name, Columns: map[string]string{}}
	relation, err := host.NewDB(pool, access).Describe(ctx, role, name)
	if err != nil {
		return table, access, false, err
	}
	section := file.In(role.Section)
	complete := draftColumns(section.In("columns"), relation, role, table.Columns)
	bound, err := relation.Bind(role, table)
	if err != nil {
		return table, access, false, err
	}
	if role.Written != nil {
		draftAlso(section.In("also"), bound)
	}
	session := file
	if role == host.Users {
		session = section
	}
	access, visible, err := draftSession(ctx, session.In("session"), pool, bound, access)
	return table, access, complete && visible, err
}

// draftColumns fills in columns, with "" for each that it asks about, and reports whether it found all that are needed.
func draftColumns(section *Section, relation *host.Relation, role *host.Role, columns map[string]string) (complete bool) {
	taken := map[string]bool{}
	var missing []string
	for _, ours := range role.Columns {
		if found := relation.Find(ours); len(found) == 1 {
			taken[found[0].Name] = true
		} else {
			missing = append(missing, ours)
		}
	}
	for _, ours := range missing {
		columns[ours] = ""
		for synonym := range strings.FieldsSeq(synonyms[role.Section+"."+ours] + " " + synonyms[ours]) {
			if found := relation.Find(synonym); len(found) == 1 && !taken[found[0].Name] {
				columns[ours], taken[found[0].Name] = found[0].Name, true
				break
			}
		}
	}
	var spare []string
	for _, c := range relation.Columns {
		if !taken[c.Name] {
			spare = append(spare, c.Name)
		}
	}
	complete = true
	for _, ours := range missing {
		switch {
		case columns[ours] != "":
			section.guess(ours, scalar(columns[ours]), "%s has no %s, and this has a like name.", relation, ours)
		case ours == host.Version:
			section.Note("`usersync migrate` will add its two columns to %s.", relation)
		case ours == host.SyncedUser:
		case slices.Contains(role.Optional, ours):
			section.ask(ours, "column, or "+mapping.NoColumn, "which column of %s is %s? Not yet used: %s.", relation, ours, strings.Join(spare, ", "))
		default:
			section.ask(ours, "column", "which column of %s is %s? Not yet used: %s.", relation, ours, strings.Join(spare, ", "))
			complete = false
		}
	}
	return complete
}

var (
	counterName = regexp.MustCompile(`(?i)^(row_?version|version|revision|lock_?version|concurrency_?(token|stamp))$`)
	authorName  = regexp.MustCompile(`(?i)^(last_?)?(updated|modified|changed)_?by`)
	touchedName = regexp.MustCompile(`(?i)^(last_?)?(updated|modified|changed|indexed|synced)`)
	derivedName = regexp.MustCompile(`(?i)normali[sz]ed|search|full_?name|display_?name`)
)

func draftAlso(section *Section, b *host.Bound) {
	var words []string
	for _, ours := range [...]string{"full_name", "last_name", "first_name", "middle_name", "phone_digits", "phone_number", "email"} {
		if _, has := b.Ours[ours]; has {
			words = append(words, "{"+ours+"}")
		}
	}
	for _, c := range b.Unfilled() {
		guess := func(sql, why string) { section.guess(c.Name, scalar(sql), "%s", why) }
		self, required := "{"+c.Name+"}", b.Role.Inserts && c.Required()
		switch isText := c.Category == "S"; {
		case slices.Contains(b.Hidden, c):
			if required {
				section.Note("The view leaves out %s, which is required. Name the table itself, or add the column to the view.", c.Name)
			}
		case c.Type == "tsvector":
			guess("to_tsvector('simple', concat_ws(' ', "+strings.Join(words, ", ")+"))", "a search vector. Make this the expression that the host uses.")
		case counterName.MatchString(c.Name) && c.IsNumber():
			guess(self+" + 1", "a concurrency token, so that the host notices usersync's writes.")
		case counterName.MatchString(c.Name) && (c.Type == "uuid" || isText):
			guess("gen_random_uuid()", "a concurrency token, so that the host notices usersync's writes.")
		case authorName.MatchString(c.Name) && isText:
			guess("'usersync'", "who made the last change.")
		case touchedName.MatchString(c.Name) && c.Category == "D":
			guess("now()", "when the row last changed.")
		case required && c.Category == "D":
			guess("coalesce("+self+", now())", "required, and set once.")
		case required && c.Type == "uuid" && strings.EqualFold(c.Name, "id"):
			guess("coalesce("+self+", gen_random_uuid())", "a key that the host makes up, set once.")
		case required:
			section.ask(c.Name, "SQL", "%s (%s) is required. What should a new row have?", c.Name, c.Type)
		case derivedName.MatchString(c.Name) || authorName.MatchString(c.Name) || counterName.MatchString(c.Name):
			section.Note("If %s (%s) must move with a write, give its SQL here.", c.Name, c.Type)
		}
	}
}

// These match a policy's condition as PostgreSQL prints it.
var (
	settingName = regexp.MustCompile(`current_setting\('([^']+)'`)
	constant    = regexp.MustCompile(`'([^']*)'|= (true|false|\d+)`)
)

// candidates yields each setting that a condition reads, with each constant that it could be compared with.
func candidates(condition string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for _, name := range settingName.FindAllStringSubmatch(condition, -1) {
			for _, value := range constant.FindAllStringSubmatch(settingName.ReplaceAllString(condition, ""), -1) {
				if !yield(name[1], value[1]+value[2]) {
					return
				}
			}
			if !yield(name[1], "true") { // a setting that is cast to boolean needs no constant
				return
			}
		}
	}
}

// draftSession tries the settings that the policies mention, and keeps one only if it shows every row.
func draftSession(ctx context.Context, section *Section, pool *pgxpool.Pool, b *host.Bound, access host.Access) (_ host.Access, visible bool, _ error) {
	_, err := host.NewDB(pool, access).ProveVisible(ctx, b)
	hidden, isHidden := errors.AsType[*host.HiddenError](err)
	if !isHidden {
		return access, err == nil, err
	}
	for _, policy := range hidden.Policies {
		for name, value := range candidates(policy.Using) {
			tried := host.Access{Session: map[string]string{}}
			if _, set := access.Session[name]; set || value == "" {
				continue
			}
			maps.Copy(tried.Session, access.Session)
			tried.Session[name] = value
			if _, err := host.NewDB(pool, tried).ProveVisible(ctx, b); err == nil {
				section.guess(name, scalar(value), "with this, policy %s shows usersync every tenant's rows of %s, as it needs.", policy.Name, b)
				return tried, true, nil
			} else if !errors.Is(err, host.ErrUnfit) {
				return access, false, err
			}
		}
	}
	section.ask("app.setting", "value", "%v. Set here what lets the role past it, or give the role a policy of its own.", hidden)
	return access, false, nil
}
