package main

import (
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2/clientcredentials"

	"github.com/usersync/usersync/topology"
)

type oauthSettings struct {
	KafkaOAuthTokenURL   string   `group:"Kafka" name:"kafka-oauth-token-url" env:"USERSYNC_KAFKA_OAUTH_TOKEN_URL" placeholder:"URL" help:"Token endpoint, for OAUTHBEARER."`
	KafkaOAuthScopes     []string `group:"Kafka" name:"kafka-oauth-scopes" env:"USERSYNC_KAFKA_OAUTH_SCOPES" placeholder:"SCOPE" help:"Scopes to ask for."`
	KafkaOAuthExtensions []string `group:"Kafka" name:"kafka-oauth-extensions" env:"USERSYNC_KAFKA_OAUTH_EXTENSIONS" placeholder:"KEY=VALUE" help:"SASL extensions that the broker wants with a token."`
	KafkaOAuthCAFile     string   `group:"Kafka" name:"kafka-oauth-ca-file" env:"USERSYNC_KAFKA_OAUTH_CA_FILE" placeholder:"PATH" help:"PEM file of the CAs to trust for the token endpoint."`
}

func (s *oauthSettings) addTokens(p *problems, k *topology.Kafka) {
	if k.Mechanism != "OAUTHBEARER" {
		if s.KafkaOAuthTokenURL != "" {
			p.add("KAFKA_OAUTH_TOKEN_URL", "needs %sKAFKA_SASL_MECHANISM=OAUTHBEARER", envPrefix)
		}
		return
	}
	switch u, err := url.Parse(s.KafkaOAuthTokenURL); {
	case s.KafkaOAuthTokenURL == "":
		p.missing("KAFKA_OAUTH_TOKEN_URL", "the endpoint that gives tokens for client credentials")
	case err != nil || u.Host == "" || u.Scheme != "https" && (u.Scheme != "http" || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback()):
		p.add("KAFKA_OAUTH_TOKEN_URL", "must be an https URL, or an http one on loopback, since the secret is sent there")
	}
	extensions := map[string]string{}
	for _, extension := range s.KafkaOAuthExtensions {
		key, value, ok := strings.Cut(strings.TrimSpace(extension), "=")
		if extensions[key] = value; !ok {
			p.add("KAFKA_OAUTH_EXTENSIONS", "has an entry that is not key=value")
		}
	}
	client := clientcredentials.Config{ClientID: k.Username, ClientSecret: k.Password, TokenURL: s.KafkaOAuthTokenURL, Scopes: s.KafkaOAuthScopes}
	k.Tokens = topology.OAuth(client, &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: p.tls("KAFKA_OAUTH_CA_FILE", s.KafkaOAuthCAFile)}, extensions)
}
