package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/usersync/usersync/tools/chaos/oracle"
)

// checkExplain holds `usersync explain` to the oracle on a sample of users: as the run has left them, and with drift planted in most.
// The replicas must have stopped.
func (t *trial) checkExplain(ctx context.Context) error {
	type sampled struct{ ID, Company string }
	rows, _ := t.site.DB.Query(ctx, `select id::text, coalesce(company_id::text, '') from identity.users order by md5(id::text) limit $1`, t.plan.explained)
	sample, err := pgx.CollectRows(rows, pgx.RowToStructByPos[sampled])
	if err != nil {
		return err
	}
	truth, err := t.site.ReadSource(ctx)
	if err != nil {
		return err
	}
	compare := func() (wrong int, err error) {
		verdict, err := t.site.Check(ctx, truth)
		for _, u := range sample {
			found, disagreement := t.explain(u.ID, verdict.Findings)
			wrong, err = wrong+found, errors.Join(err, disagreement)
		}
		return wrong, err
	}
	before, err := compare()
	for i, u := range sample {
		var failure error
		switch {
		case i%4 == 0:
			_, failure = t.site.DB.Exec(ctx, `update crm.clients set last_name = last_name || 'x' where investor_user_id = $1 and deleted_at is null`, u.ID)
		case i%4 == 1:
			_, failure = t.site.DB.Exec(ctx, `update crm.clients set identity_user_version = identity_user_version + 1 where investor_user_id = $1 and deleted_at is null`, u.ID)
		case i%4 == 2 && u.Company != "":
			failure = call(ctx, http.MethodDelete, t.site.AliasURL+"/_doc/"+u.ID+"?refresh=true&routing="+u.Company, "")
		}
		err = errors.Join(err, failure)
	}
	if err != nil {
		return err
	}
	after, err := compare()
	t.log.Printf("explain and the oracle on %d users: %d projections wrong before planting, and %d after", len(sample), before, after)
	if err == nil && after <= before {
		return errors.New("no drift could be planted in the sample: raise -explain")
	}
	return err
}

// explain returns in how many projections the oracle finds the user wrong, and an error if the command says otherwise.
func (t *trial) explain(user string, findings []oracle.Finding) (wrong int, disagreements error) {
	printed, failure := t.command(0, "explain", "--json", user).Output()
	var reports []struct{ Processor, Verdict, Cause string }
	if err := json.Unmarshal(printed, &reports); err != nil || len(reports) != 2 {
		return 0, fmt.Errorf("usersync explain %s: %w", user, errors.Join(failure, err))
	}
	for _, r := range reports {
		isWrong := slices.ContainsFunc(findings, func(f oracle.Finding) bool {
			return f.User == user && f.InIndex == (r.Processor == "search")
		})
		// To the oracle a card that rightly waits for its number, or whose user cannot be written, is as it should be.
		agreeing := []string{"right", "conflict", "refused"}
		if isWrong {
			wrong, agreeing = wrong+1, []string{"wrong", "missing", "behind", "refused"}
		}
		if !slices.Contains(agreeing, r.Verdict) {
			disagreements = errors.Join(disagreements, fmt.Errorf("the oracle finds user %s wrong in %s: %t; explain says %s: %s", user, r.Processor, isWrong, r.Verdict, r.Cause))
		}
	}
	return wrong, disagreements
}
