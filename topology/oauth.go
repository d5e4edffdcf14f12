package topology

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/IBM/sarama"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"
)

var errNoToken = errors.New("no OAuth token")

type tokenProvider struct {
	source     oauth2.TokenSource
	extensions map[string]string
}

// OAuth returns the tokens of a client, each kept until shortly before it expires. The extensions go to the broker with it.
func OAuth(client clientcredentials.Config, transport http.RoundTripper, extensions map[string]string) sarama.AccessTokenProvider {
	ctx := context.WithValue(context.Background(), oauth2.HTTPClient, &http.Client{
		Transport: transport, Timeout: 5 * time.Second,
		// A redirect would carry the secret to wherever it leads.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	return tokenProvider{client.TokenSource(ctx), extensions}
}

var standardCode = regexp.MustCompile(`^(invalid|unauthorized|unsupported|access)_[a-z_]{1,16}$`)

// Token quotes neither the server's answer nor its URL, since both can hold a secret.
func (p tokenProvider) Token() (*sarama.AccessToken, error) {
	token, err := p.source.Token()
	if err == nil {
		return &sarama.AccessToken{Token: token.AccessToken, Extensions: p.extensions}, nil
	}
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return nil, fmt.Errorf("%w: the server answered %d %s", errNoToken, refusal.Response.StatusCode, standardCode.FindString(refusal.ErrorCode))
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("%w: %w", errNoToken, failure.Err)
	}
	return nil, fmt.Errorf("%w: the server's answer has none", errNoToken)
}
