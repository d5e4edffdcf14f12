package admin

// This file is goka's monitor and query pages, at goka's paths and with goka's data. Its own templates need public CDNs.

import (
	"cmp"
	"context"
	_ "embed" // for the templates
	"encoding/json"
	"html/template"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/lovoo/goka"

	"github.com/usersync/usersync/internal/explain"
)

// rowTimeout bounds the search for a row in other replicas' partitions.
const rowTimeout = 20 * time.Second

//go:embed goka.html
var gokaHTML string

var gokaPages = template.Must(template.New("").Parse(gokaHTML))

func (s *site) render(w http.ResponseWriter, name string, page any) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if err := gokaPages.ExecuteTemplate(w, name, page); err != nil {
		s.Log.Debug("a page was cut short", "error", err)
	}
}

// stats are goka's, or nil while its processor is down. Its figure for the lag is replaced with the broker's, or with -1.
func (g *group) stats(ctx context.Context, partitions []partition) *goka.ProcessorStats {
	processor := g.Goka()
	if processor == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	stats := processor.StatsWithContext(ctx)
	for id, owned := range stats.Group {
		if owned == nil {
			delete(stats.Group, id)
			continue
		}
		input := cmp.Or(owned.Input[g.graph.Source], new(goka.InputStats))
		if input.OffsetLag = -1; int(id) < len(partitions) {
			input.OffsetLag = partitions[id].Lag
		}
		owned.Input[g.graph.Source] = input
	}
	return stats
}

// chosen returns the group that the path numbers, all if it numbers none, and nil for a wrong number.
func (s *site) chosen(r *http.Request) []*group {
	if r.PathValue("index") == "" {
		return s.groups
	}
	if i, err := strconv.Atoi(r.PathValue("index")); err == nil && i >= 0 && i < len(s.groups) {
		return s.groups[i : i+1]
	}
	return nil
}

func (s *site) serveMonitorData(w http.ResponseWriter, r *http.Request) {
	for _, g := range s.chosen(r) {
		if stats := g.stats(r.Context(), partitionsOf(g.Status())); stats != nil {
			writeJSON(w, http.StatusOK, stats)
			return
		}
	}
	http.NotFound(w, r)
}

type monitored struct {
	Index      int
	Graph      graph
	Running    bool
	Partitions []monitoredPartition
}

type monitoredPartition struct {
	partition
	// Input and Table are empty for another replica's.
	Input *goka.InputStats
	Table string
}

var tableStates = map[goka.PartitionStatus]string{
	goka.PartitionStopped: "stopped", goka.PartitionInitializing: "starting", goka.PartitionConnecting: "connecting",
	goka.PartitionRecovering: "recovering", goka.PartitionPreparing: "preparing", goka.PartitionRunning: "running",
}

func (s *site) serveMonitor(w http.ResponseWriter, r *http.Request) {
	var page []monitored
	for _, g := range s.chosen(r) {
		partitions := partitionsOf(g.Status())
		stats := g.stats(r.Context(), partitions)
		shown := monitored{Index: slices.Index(s.groups, g), Graph: g.graph, Running: stats != nil}
		for _, p := range partitions {
			row := monitoredPartition{partition: p}
			if stats != nil && stats.Group[p.Partition] != nil {
				owned := stats.Group[p.Partition]
				if row.Input = owned.Input[g.graph.Source]; owned.TableStats != nil {
					row.Table = tableStates[owned.TableStats.Status]
				}
			}
			shown.Partitions = append(shown.Partitions, row)
		}
		page = append(page, shown)
	}
	if page == nil && r.PathValue("index") != "" {
		http.NotFound(w, r)
		return
	}
	s.render(w, "monitor", page)
}

type queryPage struct {
	Tables                   []string
	Table, Key, Row, Warning string
}

func (s *site) serveQuery(w http.ResponseWriter, r *http.Request) {
	page := queryPage{Table: cmp.Or(r.PathValue("table"), r.FormValue("table"))}
	for _, g := range s.groups {
		page.Tables, page.Table = append(page.Tables, g.graph.Table), cmp.Or(page.Table, g.graph.Table)
	}
	switch i, key := slices.Index(page.Tables, page.Table), cmp.Or(r.PathValue("key"), r.FormValue("key")); {
	case i < 0:
		page.Warning = "This replica has no table " + page.Table + "."
	case key != "":
		page.lookUp(r.Context(), s.groups[i], key)
	}
	s.render(w, "query", page)
}

func (p *queryPage) lookUp(ctx context.Context, g *group, key string) {
	user, err := explain.ParseUser(key)
	if err != nil {
		p.Warning = "Not found: the key must be a UserId."
		return
	}
	found := take(ctx, rowTimeout, func(ctx context.Context) ([]byte, error) {
		row, err := g.Row(ctx, user)
		if row == nil || err != nil {
			return nil, err
		}
		return json.MarshalIndent(row, "", "  ")
	})
	if p.Key, p.Warning = user.String(), found.Error; found.Value != nil {
		p.Row = cmp.Or(string(*found.Value), "The table has no such row.")
	}
}
