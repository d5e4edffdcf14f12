package elastic

import (
	"context"
	"crypto/tls"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/usersync/usersync/internal/remedy"
	"github.com/usersync/usersync/sinks"
)

// Connection says how to reach the engine.
type Connection struct {
	URLs               []*url.URL
	Username, Password string
	APIKey             string
	TLS                *tls.Config
}

// NewTransport returns a transport for esapi requests. It leaves out
// elasticsearch.NewClient, which refuses OpenSearch. A request goes to the next node only
// where it cannot have had an effect on the last: any other retry needs a pause, and may land twice.
func NewTransport(c Connection) (esapi.Transport, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = c.TLS
	transport.DialContext = (&net.Dialer{Timeout: 3 * time.Second}).DialContext
	transport.MaxIdleConnsPerHost = 32
	// Otherwise the engine spends its time compressing every bulk response.
	transport.DisableCompression = true
	return elastictransport.NewClient(
		elastictransport.WithURLs(c.URLs...), elastictransport.WithBasicAuth(c.Username, c.Password), elastictransport.WithAPIKey(c.APIKey),
		elastictransport.WithTransport(transport), elastictransport.WithUserAgent("usersync"),
		elastictransport.WithRetry(max(1, len(c.URLs)-1), http.StatusMisdirectedRequest),
		elastictransport.WithRetryOnError(func(request *http.Request, err error) bool {
			failed, ok := errors.AsType[*net.OpError](err)
			return len(c.URLs) > 1 && request.Context().Err() == nil && (ok && failed.Op == "dial" || request.Method == http.MethodGet)
		}))
}

// StatusError is a refusal by the engine. Its text leaves out the engine's reason, which can quote documents.
type StatusError struct {
	Status int
	Type   string
	reason string
}

// ReadRefusal reads an error answer.
func ReadRefusal(status int, body []byte) *StatusError {
	var refused struct{ Error struct{ Type, Reason string } }
	_ = json.Unmarshal(body, &refused, anyCase) // a proxy may answer in HTML; the status is enough then
	return &StatusError{Status: status, Type: refused.Error.Type, reason: refused.Error.Reason}
}

var errorType = regexp.MustCompile(`^[a-z_]{1,70}_exception$`)

func (e *StatusError) Error() string {
	text := fmt.Sprintf("the search engine answered %d %s", e.Status, http.StatusText(e.Status))
	if errorType.MatchString(e.Type) {
		text += " (" + e.Type + ")"
	}
	return text
}

// explained adds the remedy where one is known, and marks what a smaller request may get past.
func (e *StatusError) explained() error {
	switch {
	case e.Status == http.StatusUnauthorized:
		return remedy.With(e, "check USERSYNC_ES_USERNAME and USERSYNC_ES_PASSWORD, or USERSYNC_ES_API_KEY")
	case e.Type == "cluster_block_exception":
		return remedy.With(e, "lift the block on the index; a full disk is the usual cause")
	case e.Status == http.StatusTooManyRequests || e.Status == http.StatusGatewayTimeout:
		return &sinks.Overload{Err: e}
	case e.Status == http.StatusForbidden:
		return remedy.With(e, "grant the privileges listed in docs/security.md")
	}
	return e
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
		return result, ReadRefusal(response.StatusCode, body).explained()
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
