package crm

import (
	"embed"
	"strings"
	"text/template"

	"github.com/usersync/usersync/internal/postgres"
)

//go:embed sql/*.sql
var sqlFiles embed.FS

var sqlTemplates = template.Must(template.ParseFS(sqlFiles, "sql/*.sql"))

// Tables names the host application's tables, or the views that stand in for them.
type Tables struct {
	Clients   string
	Documents string
}

// variant is what the files of the sql folder can ask for.
type variant struct {
	Tables
	// Unseen is set for messages that the inbox is not expected to know.
	Unseen bool
}

// render returns a file of the sql folder with the quoted table names filled in.
func (t Tables) render(file string) string { return variant{Tables: t}.render(file) }

func (v variant) render(file string) string {
	var sql strings.Builder
	v.Tables = Tables{Clients: postgres.Quote(v.Clients), Documents: postgres.Quote(v.Documents)}
	if err := sqlTemplates.ExecuteTemplate(&sql, file+".sql", v); err != nil {
		panic(err) // the templates are embedded, so only a programming error gets here
	}
	return sql.String()
}

type statements struct {
	planner, apply, applyUnseen, involved, review, release, park, waiting, conflicts, prune, cards string
}

func (t Tables) statements() statements {
	return statements{
		planner: t.render("planner"), apply: t.render("apply"), applyUnseen: variant{t, true}.render("apply"),
		involved: t.render("involved"), review: t.render("review"),
		release: t.render("release"), park: t.render("park"), waiting: t.render("waiting"),
		conflicts: t.render("conflicts"), prune: t.render("prune"), cards: t.render("cards"),
	}
}
