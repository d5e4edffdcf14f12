package elastic

import (
	"context"
	"crypto/tls"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/usersync/usersync/internal/remedy"
)

// Connection says how to reach the engine.
type Connection struct {
	URLs               []*url.URL
	Username, Password string
	APIKey             string
	TLS                *tls.Config
}

// NewTransport returns a transport for esapi requests. It leaves out
// elasticsearch.NewClient, which refuses OpenSearch, and the transport's own
// retries, which do not back off.
func NewTransport(c Connection) (esapi.Transport, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = c.TLS
	transport.MaxIdleConnsPerHost = 32
	// Otherwise the engine spends its time compressing every bulk response.
	transport.DisableCompression = true
	return elastictransport.NewClient(
		elastictransport.WithURLs(c.URLs...), elastictransport.WithBasicAuth(c.Username, c.Password), elastictransport.WithAPIKey(c.APIKey),
		elastictransport.WithTransport(transport), elastictransport.WithDisableRetry(), elastictransport.WithUserAgent("usersync"))
}

// StatusError is a refusal by the engine, without the engine's reason, which can quote documents.
type StatusError struct {
	Status int
	Type   string
}

// ReadRefusal takes from an error answer the parts that quote no value.
func ReadRefusal(status int, body []byte) *StatusError {
	var refused struct{ Error struct{ Type string } }
	_ = json.Unmarshal(body, &refused, anyCase) // a proxy may answer in HTML; the status is enough then
	return &StatusError{Status: status, Type: refused.Error.Type}
}

var errorType = regexp.MustCompile(`^[a-z_]{1,70}_exception$`)

func (e *StatusError) Error() string {
	text := fmt.Sprintf("the search engine answered %d %s", e.Status, http.StatusText(e.Status))
	if errorType.MatchString(e.Type) {
		text += " (" + e.Type + ")"
	}
	return text
}

func refusal(status int, errorType string) error {
	err := &StatusError{Status: status, Type: errorType}
	switch {
	case status == http.StatusUnauthorized:
		return remedy.With(err, "check USERSYNC_ES_USERNAME and USERSYNC_ES_PASSWORD, or USERSYNC_ES_API_KEY")
	case errorType == "cluster_block_exception":
		return remedy.With(err, "lift the block on the index; a full disk is the usual cause")
	case status == http.StatusForbidden:
		return remedy.With(err, "grant the privileges listed in docs/security.md")
	}
	return err
}

func hasStatus(err error, status int) bool {
	refused, ok := errors.AsType[*StatusError](err)
	return ok && refused.Status == status
}

// call performs a request and decodes the response.
func call[T any](ctx context.Context, transport esapi.Transport, request esapi.Request) (T, error) {
	var result T
	response, err := request.Do(ctx, transport)
	if err != nil {
		return result, remedy.With(fmt.Errorf("search engine: %w", err), "check that the engine is up, and USERSYNC_ES_URLS and USERSYNC_ES_CA_FILE")
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return result, fmt.Errorf("search engine: %w", err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		return result, refusal(response.StatusCode, ReadRefusal(response.StatusCode, body).Type)
	}
	if json.Unmarshal(body, &result, anyCase) != nil {
		return result, errors.New("the search engine's answer is not the expected JSON")
	}
	return result, nil
}

// shardReport is how a response says that it is partial.
type shardReport struct {
	TimedOut bool                 `json:"timed_out"`
	Shards   struct{ Failed int } `json:"_shards"`
}

func (r shardReport) err() error {
	if r.TimedOut || r.Shards.Failed > 0 {
		return remedy.With(errors.New("some shards of the index did not answer"), "check the cluster's health")
	}
	return nil
}

// anyCase lets a field's Go name stand for the engine's lower-case one.
var anyCase = json.MatchCaseInsensitiveNames(true)

func appendQuoted(dst []byte, text string) []byte {
	dst, _ = jsontext.AppendQuote(dst, text) // what is not UTF-8 is replaced
	return dst
}

func quoted(text string) []byte { return appendQuoted(nil, text) }
