// Package oracle says whether an installation at rest is right. It works from
// the contract and from what is in the source topic or the users table, and shares no code with
// the product or with the load.
package oracle

import (
	"context"
	_ "embed" // for the SQL
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Kind is a way of being wrong.
type Kind string

// The kinds of finding.
const (
	LostUpdate        Kind = "lost update"
	WrongCard         Kind = "wrong card"
	LostEdit          Kind = "lost agent edit"
	WrongConflict     Kind = "wrong conflict"
	VersionWentDown   Kind = "card version went down"
	MisplacedDocument Kind = "duplicate or misplaced document"
	LeftoverDocument  Kind = "document of a user in no company"
	WrongDocument     Kind = "wrong document"
	MissingLetter     Kind = "missing dead letter"
	WrongLetter       Kind = "wrong dead letter"
	NeedlessLetter    Kind = "dead letter for a good record"
)

// Finding is one thing that is wrong.
type Finding struct {
	Kind   Kind   `json:"kind"`
	User   string `json:"user,omitempty"`
	Detail string `json:"detail"`
	// InIndex is set for what is wrong in the search index.
	InIndex bool `json:"-"`
}

// Checked counts what was looked at.
type Checked struct {
	Events    int `json:"events"`
	Users     int `json:"users"`
	Cards     int `json:"cards"`
	Comments  int `json:"comments"`
	Conflicts int `json:"openConflicts"`
	Documents int `json:"documents"`
	Letters   int `json:"deadLetters"`
	// RepeatedLetters are second copies, which at-least-once delivery allows.
	RepeatedLetters int `json:"repeatedDeadLetters"`
	// Refusals are letters for users whom a trigger has refused.
	Refusals int `json:"refusals"`
}

// Add adds another run's counts.
func (c *Checked) Add(other Checked) {
	c.Events += other.Events
	c.Users += other.Users
	c.Cards += other.Cards
	c.Comments += other.Comments
	c.Conflicts += other.Conflicts
	c.Documents += other.Documents
	c.Letters += other.Letters
	c.Refusals += other.Refusals
	c.RepeatedLetters += other.RepeatedLetters
}

// Verdict is the outcome of a check.
type Verdict struct {
	Checked  Checked
	Findings []Finding
}

func (v *Verdict) add(kind Kind, user, format string, args ...any) {
	v.Findings = append(v.Findings, Finding{Kind: kind, User: user, Detail: fmt.Sprintf(format, args...)})
}

// Site is where an installation keeps its data.
type Site struct {
	Broker                       string
	Topic, CRMGroup, SearchGroup string
	DB                           *pgxpool.Pool
	// AliasURL is the engine's URL with the alias as its path.
	AliasURL string
}

//go:embed install.sql
var installSQL string

// Install adds to a migrated database the ledger, which the load must keep, and the watch on cards' versions.
func (s Site) Install(ctx context.Context) error {
	_, err := s.DB.Exec(ctx, installSQL)
	return err
}

// Check compares both projections and both dead letter topics with the truth.
func (s Site) Check(ctx context.Context, truth *Truth) (Verdict, error) {
	v := Verdict{Checked: Checked{Events: len(truth.records), Users: len(truth.users)}}
	if err := s.checkIndex(ctx, truth, &v); err != nil {
		return v, err
	}
	for i := range v.Findings {
		v.Findings[i].InIndex = true
	}
	err := errors.Join(s.CheckCards(ctx, truth, &v), s.checkLetters(ctx, truth, &v))
	return v, err
}
