package main

import (
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/usersync/usersync/search"
	"github.com/usersync/usersync/search/httpapi"
)

type apiSettings struct {
	APIAddr                string        `group:"Search API" env:"USERSYNC_API_ADDR" default:"127.0.0.1:8080" help:"Address to serve on, given a JWKS URL or a secret."`
	APIJWKSURL             string        `group:"Search API" name:"api-jwks-url" env:"USERSYNC_API_JWKS_URL" placeholder:"URL" help:"Keys that sign the tokens."`
	APIJWTSecret           string        `group:"Search API" name:"api-jwt-secret" env:"USERSYNC_API_JWT_SECRET" help:"HS256 secret, instead of a JWKS URL."`
	APIJWTSecretFile       string        `group:"Search API" name:"api-jwt-secret-file" env:"USERSYNC_API_JWT_SECRET_FILE" placeholder:"PATH" help:"File that holds it."`
	APIJWTIssuer           string        `group:"Search API" name:"api-jwt-issuer" env:"USERSYNC_API_JWT_ISSUER" help:"Issuer to require."`
	APIJWTAudience         string        `group:"Search API" name:"api-jwt-audience" env:"USERSYNC_API_JWT_AUDIENCE" help:"Audience to require."`
	APIJWTLeeway           time.Duration `group:"Search API" name:"api-jwt-leeway" env:"USERSYNC_API_JWT_LEEWAY" default:"30s" help:"How far the issuer's clock may be off."`
	APIJWTPermissionsClaim string        `group:"Search API" name:"api-jwt-permissions-claim" env:"USERSYNC_API_JWT_PERMISSIONS_CLAIM" default:"permissions" help:"Claim that holds the permissions. Dots lead into objects."`
	APIJWTScopeClaim       string        `group:"Search API" name:"api-jwt-scope-claim" env:"USERSYNC_API_JWT_SCOPE_CLAIM" default:"access_scope" help:"Claim that says Organization or Platform."`
	APIJWTCompanyClaim     string        `group:"Search API" name:"api-jwt-company-claim" env:"USERSYNC_API_JWT_COMPANY_CLAIM" default:"company_id" help:"Claim that holds the company's id."`
	APICORSOrigins         []string      `group:"Search API" name:"api-cors-origins" env:"USERSYNC_API_CORS_ORIGINS" placeholder:"ORIGIN" help:"Origins whose pages may call the API, such as https://crm.example.com."`
	APIConcurrency         int           `group:"Search API" env:"USERSYNC_API_CONCURRENCY" default:"8" help:"Searches at once. One that waits half a second for its turn gets 429."`
}

// apiJobs returns the search API's server, or nothing where no token could be checked.
func (c *runCmd) apiJobs(ctx context.Context, p *problems, log *slog.Logger, registry prometheus.Registerer) []job {
	config := httpapi.Config{
		JWKSURL: c.APIJWKSURL, JWTSecret: p.secret("API_JWT_SECRET", c.APIJWTSecret, c.APIJWTSecretFile),
		Issuer: c.APIJWTIssuer, Audience: c.APIJWTAudience, Concurrency: c.APIConcurrency, Logger: log, Registerer: registry,
		Leeway: c.APIJWTLeeway, PermissionsClaim: c.APIJWTPermissionsClaim, ScopeClaim: c.APIJWTScopeClaim, CompanyClaim: c.APIJWTCompanyClaim,
	}
	switch {
	case config.JWKSURL+config.JWTSecret == "":
		return nil
	case config.JWKSURL != "" && config.JWTSecret != "":
		p.add("API_JWKS_URL", "and %sAPI_JWT_SECRET are both set: keep one", envPrefix)
	case config.JWTSecret != "" && len(config.JWTSecret) < httpapi.MinSecretLength:
		p.add("API_JWT_SECRET", "is too short for HS256: give at least %d bytes", httpapi.MinSecretLength)
	}
	if c.APIJWTLeeway < 0 || c.APIJWTLeeway > 10*time.Minute {
		p.add("API_JWT_LEEWAY", "is %v: give from 0s to 10m", c.APIJWTLeeway)
	}
	for _, origin := range c.APICORSOrigins {
		origin = strings.TrimSuffix(strings.TrimSpace(origin), "/")
		if u, err := url.Parse(origin); err != nil || u.Host == "" || !strings.EqualFold(origin, u.Scheme+"://"+u.Host) {
			p.add("API_CORS_ORIGINS", "has %q: write each as https://host or https://host:port, with no path", origin)
		}
		config.Origins = append(config.Origins, origin)
	}
	positive(p, "API_CONCURRENCY", c.APIConcurrency)
	checkAddr(p, "API_ADDR", c.APIAddr)
	searcher := search.New(c.transport(p), c.ESAlias, c.users(ctx, p, &c.eventSettings))
	return []job{func(ctx context.Context) error {
		handler, err := httpapi.New(ctx, searcher, config)
		if err != nil {
			return fmt.Errorf("search API: %w", err)
		}
		return serve(log, "API_ADDR", c.APIAddr, handler)(ctx)
	}}
}
