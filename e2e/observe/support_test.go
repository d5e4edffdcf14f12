//go:build ostools

package observe

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
)

// atBothWidths requires the text on a desktop and on a phone, where nothing may scroll sideways.
func (b *browser) atBothWidths(name, selector, pattern string) {
	b.t.Helper()
	for _, width := range []int64{360, 1200} {
		b.do(chromedp.EmulateViewport(width, 800))
		b.await(selector, pattern)
		require.LessOrEqual(b.t, evaluate[int64](b, "document.documentElement.scrollWidth"), width, name)
		b.screenshot(fmt.Sprint(name, "-", width))
	}
	require.Empty(b.t, evaluate[[]string](b, `performance.getEntriesByType("resource").map(e => e.name).filter(url => !url.startsWith(location.origin))`))
}

func TestSupportReadsTheTruthAboutAUserAsItChanges(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	replica := r.Start()
	u, tenant := rig.NewUser(rig.NewID()), rig.NewID()
	holder := r.AddCard(tenant, "", u.Phone)
	r.AddCard(tenant, u.ID, rig.NewPhone())
	r.Publish(u)
	r.Settle()

	// The page is opened once, by a link, and is never asked again.
	b := openPage(t, replica.AdminURL+"/#%E2%80%8B"+u.ID)
	b.atBothWidths("conflict", "#user", "^crm conflict .*since card "+holder+".* Next: Give the holder another number.* search right")
	require.Less(t, evaluate[float64](b, `Math.abs(document.getElementById("user").getBoundingClientRect().top)`), 400.0, "the verdict is in view")

	u = u.WithPhone("none")
	r.Publish(u)
	b.atBothWidths("refused", "#user-crm", "^crm refused .*INVALID_PHONE.* Next: ")
	b.await("#dead-letters", "INVALID_PHONE 1 .*"+u.ID)

	u = u.WithPhone(rig.NewPhone())
	r.Publish(u)
	b.atBothWidths("corrected", "#user", "^crm right .* search right")
	b.await("#dead-letters", "None for crm")

	r.MustEngine(http.MethodDelete, "/"+r.Alias+"/_doc/"+u.ID+"?routing="+u.Company, "")
	b.atBothWidths("missing", "#user-search", "^search missing .*usersync resync "+u.ID)

	r.Exec("alter table crm.clients rename to gone; create view crm.clients as select distinct * from crm.gone") // it can be read and not written
	r.Publish(u.Renamed("Орлова"))
	b.atBothWidths("behind", "#user-crm", "^crm behind Version 4 waits in partition .* It is held up: ")

	b.lookUp(" \u200b" + strings.ToUpper(rig.NewID()))
	b.await("#user", "^crm absent .* search absent")
}

func TestAReplicaOfOneProcessorPointsToTheOtherAndShowsGokasPages(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.CRMOnly)
	database, dsn := proxied(t, r.Env["CRM_DSN"])
	replica := r.Start(rig.Env{"CRM_DSN": dsn})
	u := rig.NewUserOn(2, rig.NewID())
	r.Publish(u)
	r.Settle(r.CRMGroup)
	b := openPage(t, replica.AdminURL+"/#"+u.ID)
	b.atBothWidths("only", "#user", "^crm right .* search not checked here .*usersync explain "+u.ID)

	database.Refuse()
	r.Send(rig.NewUserOn(2, ""), rig.NewUserOn(2, ""), rig.NewUserOn(2, ""))
	b.do(chromedp.Navigate(replica.AdminURL + "/monitor/"))
	b.atBothWidths("monitor", "#processor-0 .lag", "^0 0 3 0 0 0$")
	b.await("#processor-0", r.CRMGroup+".* 0 this replica running .* 2 this replica paused")
	_, data := replica.Get("/monitor/data/processor/0")
	require.Contains(t, data, `"OffsetLag":3`)

	b.do(chromedp.Navigate(replica.AdminURL+"/query/"), chromedp.SetValue("#query input", u.ID), chromedp.Click("#query button"))
	b.atBothWidths("query", "#query pre", `"Partition": 2, "Version": 1`)
}
