package crm

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"strings"
	"text/template"

	"github.com/usersync/usersync/internal/host"
	"github.com/usersync/usersync/internal/remedy"
)

//go:embed sql/*.sql
var sqlFiles embed.FS

var sqlTemplates = template.Must(template.ParseFS(sqlFiles, "sql/*.sql"))

// render returns a file of the sql folder, or a fragment of one, filled in for a dialect or a table's name.
func render[T dialect | string](name string, data T) string {
	var sql strings.Builder
	if err := sqlTemplates.ExecuteTemplate(&sql, name, data); err != nil {
		panic(err) // the templates are embedded, so only a programming error gets here
	}
	return sql.String()
}

// These touch none of the host's tables.
var (
	plannerSQL     = render("planner.sql", "")
	guestSQL       = render("guest.sql", "")
	involvedSQL    = render("involved.sql", "")
	anyConflictSQL = render("any_conflict.sql", "")
	waitingSQL     = render("waiting.sql", "")
	pruneSQL       = render("prune.sql", "")
)

// statements are the rest, in the host's names.
type statements struct {
	apply, applyUnseen, review, release, park, conflicts, cards, strangers, loosePhones, foresee string
	// These are empty for cards that record no user.
	newLinks, acceptLinks, markMissed string
	guard                             host.Query
}

// statements returns statements that work for as long as the conditions hold.
func (d dialect) statements(conditions ...string) *statements {
	unseen := d
	unseen.Unseen = true
	sql := &statements{
		apply: render("apply.sql", d), applyUnseen: render("apply.sql", unseen), review: render("review.sql", d),
		release: render("release.sql", d), park: render("park.sql", d), conflicts: render("conflicts.sql", d), cards: render("cards.sql", d),
		strangers: render("strangers.sql", d), loosePhones: render("loose_phones.sql", d), foresee: render("foresee.sql", d),
		guard: host.Guard(conditions...),
	}
	if d.HasLinks() {
		sql.newLinks, sql.acceptLinks, sql.markMissed = render("new_links.sql", d), render("accept_links.sql", d), render("mark_missed.sql", d)
	}
	return sql
}

// describe finds the columns of both tables.
func (s *Sink) describe(ctx context.Context) (d dialect, err error) {
	clients, err := s.db.Describe(ctx, host.Clients, s.schema.Clients.Name)
	if err != nil {
		return d, err
	}
	documents, err := s.db.Describe(ctx, host.Documents, s.schema.Documents.Name)
	if err != nil {
		return d, err
	}
	var clientsErr, documentsErr error
	d.clients, clientsErr = clients.Bind(host.Clients, s.schema.Clients)
	d.documents, documentsErr = documents.Bind(host.Documents, s.schema.Documents)
	return d, errors.Join(clientsErr, documentsErr)
}

// bind returns the statements once it has proved that no policy hides a row from them.
func (s *Sink) bind(ctx context.Context, d dialect) (*statements, error) {
	clients, err := s.db.ProveVisible(ctx, d.clients)
	if err != nil {
		return nil, err
	}
	documents, err := s.db.ProveVisible(ctx, d.documents)
	if err != nil {
		return nil, err
	}
	return d.statements(clients, documents), nil
}

func (s *Sink) bindMigrated(ctx context.Context) (*statements, error) {
	d, err := s.describe(ctx)
	if err != nil {
		return nil, err
	}
	if _, ok := d.clients.Ours[host.Version]; !ok {
		return nil, remedy.With(fmt.Errorf("%s has no column %s", d.clients, host.Version), "run `usersync migrate`")
	}
	return s.bind(ctx, d)
}
