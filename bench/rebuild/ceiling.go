package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/tools/testenv"
)

const (
	ceilingIndex = "/ceiling"
	// productIndices are what a migration and one rebuild leave.
	productIndices = "/identity-users-v1,identity-users-v2"
	bulkSize       = 2000
	bulkWorkers    = 4
	warmUpBulks    = 100
)

// bulks are prepared request bodies. They lie in a file to keep this process small: see product.run.
type bulks struct {
	*os.File
	bodies []*io.SectionReader
	size   int64
}

func newBulks() (*bulks, error) {
	file, err := os.CreateTemp("", "usersync-bulks")
	if err != nil {
		return nil, err
	}
	return &bulks{File: file}, os.Remove(file.Name())
}

func (b *bulks) add(users []events.User) error {
	var body []byte
	for i, u := range users {
		body = fmt.Appendf(body, `{"index":{"_id":"%s","routing":"%s","version":%d,"version_type":"external_gte"}}`+"\n", u.ID, u.CompanyID, u.Version)
		body = append(testenv.Profile().Append(body, &users[i], time.Now()), '\n')
	}
	b.bodies = append(b.bodies, io.NewSectionReader(b.File, b.size, int64(len(body))))
	b.size += int64(len(body))
	_, err := b.Write(body)
	return err
}

// ceiling is the engine alone: prepared bulks into an index with the product's mapping and the default settings.
type ceiling struct {
	url    string
	shards int
	bulks  *bulks
}

// run times up to limit bulks, from the creation of the index until they are searchable.
func (c *ceiling) run(ctx context.Context, limit int) (step, error) {
	started := time.Now()
	if err := c.call(ctx, http.MethodPut, ceilingIndex, bytes.NewReader(testenv.Profile().IndexBody(c.shards))); err != nil {
		return step{}, err
	}
	group, sending := errgroup.WithContext(ctx)
	group.SetLimit(bulkWorkers)
	for _, body := range c.bulks.bodies[:min(limit, len(c.bulks.bodies))] {
		group.Go(func() error {
			return c.call(sending, http.MethodPost, ceilingIndex+"/_bulk?filter_path=errors", io.NewSectionReader(body.Outer()))
		})
	}
	if err := group.Wait(); err != nil {
		return step{}, err
	}
	if err := c.call(ctx, http.MethodPost, ceilingIndex+"/_refresh", nil); err != nil {
		return step{}, err
	}
	s := step{Name: "ceiling", Seconds: time.Since(started).Seconds()}
	// Deleting it also stops its merges, which would slow the next step.
	return s, c.call(ctx, http.MethodDelete, ceilingIndex, nil)
}

func (c *ceiling) call(ctx context.Context, method, path string, body io.Reader) error {
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, body)
	if err != nil {
		return err
	}
	if section, ok := body.(*io.SectionReader); ok {
		request.ContentLength = section.Size()
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer struct{ Errors bool }
	if json.NewDecoder(response.Body).Decode(&answer) != nil || response.StatusCode != http.StatusOK || answer.Errors {
		return fmt.Errorf("%s %s: %s, failed items: %t", method, request.URL.Path, response.Status, answer.Errors)
	}
	return nil
}
