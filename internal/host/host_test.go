package host

import (
	"context"
	"strings"
	"testing"
	"uuid"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/tools/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// cards is a table as a role that owns nothing sees it.
type cards struct {
	t             *testing.T
	owner, reader *pgxpool.Pool
	role          string
}

func newCards(t *testing.T) *cards {
	c := &cards{t: t, role: "test_" + strings.ReplaceAll(uuid.New().String(), "-", "")}
	config, err := pgxpool.ParseConfig(testenv.Database(t))
	require.NoError(t, err)
	c.owner, err = pgxpool.NewWithConfig(t.Context(), config.Copy())
	require.NoError(t, err)
	c.exec(`create role ROLE; create table cards (id uuid, tenant_id uuid not null, investor_user_id uuid, first_name text, middle_name text,
		last_name text, phone_number text, email text, updated_at timestamptz, deleted_at timestamptz, status text); grant all on cards to ROLE`)
	config.ConnConfig.RuntimeParams["role"] = c.role
	c.reader, err = pgxpool.NewWithConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() {
		c.reader.Close()
		c.exec("drop owned by ROLE cascade; drop role ROLE")
		c.owner.Close()
	})
	return c
}

func (c *cards) exec(sql string) {
	c.t.Helper()
	_, err := c.owner.Exec(context.Background(), strings.ReplaceAll(sql, "ROLE", c.role))
	require.NoError(c.t, err)
}

func (c *cards) bind(access Access, table Table) (condition string, err error) {
	_, condition, err = NewDB(c.reader, access).Bind(c.t.Context(), Clients, table)
	return condition, err
}

func TestOnlyPoliciesThatShowEveryLiveRowAreAccepted(t *testing.T) {
	const (
		byTenant = "tenant_id::text = current_setting('app.tenant', true)"
		byScope  = byTenant + " or current_setting('app.scope', true) = 'platform'"
	)
	platform, tenant := Access{Session: map[string]string{"app.scope": "platform"}}, Access{Session: map[string]string{"app.tenant": uuid.New().String()}}
	for _, tc := range []struct {
		policies []string
		access   Access
		refusal  string
	}{
		{nil, Access{}, "the table has no policy"},
		{[]string{"using (true)"}, Access{}, ""},
		{[]string{"using (" + byTenant + ")"}, Access{}, "read every row: see policy a"},
		{[]string{"using (" + byTenant + ")"}, tenant, "see policy a"},
		{[]string{"using (tenant_id = current_setting('app.tenant')::uuid)"}, Access{}, "see policy a"},
		{[]string{"using (" + byScope + ")"}, Access{}, "see policy a"},
		{[]string{"using (" + byScope + ")"}, platform, ""},
		{[]string{"using (" + byTenant + ")", "to ROLE using (true)"}, Access{}, ""},
		{[]string{"using (" + byTenant + " or current_user = 'ROLE')"}, Access{}, ""},
		{[]string{"to pg_monitor using (true)"}, Access{}, "see policy a"},
		{[]string{"for select using (true)"}, Access{}, "update every row"},
		{[]string{"using (true) with check (" + byTenant + ")"}, Access{}, "update every row"},
		{[]string{"using (true)", "as restrictive using (" + byTenant + ")"}, Access{}, "see policy b"},
		{[]string{"using (status is distinct from 'Secret')"}, Access{}, "see policy a"},
		{[]string{"using (deleted_at is null)"}, Access{}, ""},
		{[]string{"using (tenant_id in (select gen_random_uuid()))"}, Access{Trusted: []string{"a"}}, ""},
	} {
		t.Run(strings.Join(tc.policies, "; "), func(t *testing.T) {
			t.Parallel()
			c := newCards(t)
			c.exec("alter table cards enable row level security")
			for i, policy := range tc.policies {
				c.exec("create policy " + "ab"[i:i+1] + " on cards " + policy)
			}
			condition, err := c.bind(tc.access, Table{Name: "cards"})
			if tc.refusal != "" {
				require.ErrorIs(t, err, ErrUnfit)
				require.ErrorContains(t, err, tc.refusal)
				return
			}
			require.NoError(t, err)
			db := NewDB(c.reader, tc.access)
			require.NoError(t, db.Run(t.Context(), Guard(condition)))
			c.exec("create policy later on cards as restrictive using (false)")
			require.True(t, isOutdated(db.Run(t.Context(), Guard(condition))), "the guard notices a new policy")
		})
	}
}

func TestAViewIsJudgedAsWhoeverReadsThroughIt(t *testing.T) {
	c := newCards(t)
	c.exec(`alter table cards enable row level security; create view owners as select * from cards;
		create view invokers with (security_invoker) as select * from owners; grant all on owners, invokers to ROLE`)
	_, err := c.bind(Access{}, Table{Name: "invokers"})
	require.NoError(t, err, "the inner view reads as its owner")
	c.exec("alter view owners set (security_invoker)")
	_, err = c.bind(Access{}, Table{Name: "invokers"})
	require.ErrorContains(t, err, "row-level security on public.cards")
}

func TestAMappingThatDoesNotFitIsNamed(t *testing.T) {
	c := newCards(t)
	for want, table := range map[string]Table{
		"if public.cards is meant":         {Name: "Cards"},
		"has no column Mobile":             {Name: "cards", Columns: map[string]string{"phone_number": "Mobile"}},
		"has no column Stamp":              {Name: "cards", Also: map[string]string{"Stamp": "now()"}},
		"names {nothing}":                  {Name: "cards", Also: map[string]string{"status": "{nothing}"}},
		"usersync itself writes last_name": {Name: "cards", Also: map[string]string{"LastName": "''"}},
	} {
		_, err := c.bind(Access{}, table)
		assert.ErrorContains(t, err, want)
	}
}

func TestAPlaceholderIsTheNewValueOfWhatIsWrittenAndElseTheCurrentOne(t *testing.T) {
	relation := &Relation{Columns: []Column{{Name: "ClientId"}, {Name: "FullName"}, {Name: "Hits"}, {Name: "Label"}}}
	b, err := relation.Bind(Documents, Table{
		Columns: map[string]string{"tenant_id": "", "phone_digits": "", "email": ""},
		Also:    map[string]string{"hits": "{Hits} + 1", "Label": "'{x}' || {full_name} || {Hits} || {ClientId}"},
	})
	require.NoError(t, err)
	var got []string
	for _, a := range b.Assignments(map[string]string{"full_name": "NEW"}, func(c Column) string { return "old." + c.Name }) {
		got = append(got, a.Name+"="+strings.NewReplacer("(", "", ")", "", "\n", "").Replace(a.Value))
	}
	require.Equal(t, []string{"FullName=NEW", "Hits=old.Hits + 1", "Label='{x}' || NEW || old.Hits + 1 || old.ClientId"}, got)
}
