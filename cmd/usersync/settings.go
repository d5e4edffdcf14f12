package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/identity"
	"github.com/usersync/usersync/internal/mapping"
	"github.com/usersync/usersync/internal/postgres"
	"github.com/usersync/usersync/sinks/crm"
	"github.com/usersync/usersync/sinks/elastic"
	"github.com/usersync/usersync/sinks/elastic/document"
	"github.com/usersync/usersync/topology"
)

// A command embeds the settings of the services that it uses. Their methods
// check them and build clients that have not connected yet; what they return
// may be used only if problems stays empty.

type kafkaSettings struct {
	KafkaBrokers       []string `group:"Kafka" env:"USERSYNC_KAFKA_BROKERS" placeholder:"HOST:PORT" help:"Bootstrap brokers."`
	KafkaTopic         string   `group:"Kafka" env:"USERSYNC_KAFKA_TOPIC" default:"pin.identity.users.v1" help:"Topic of user events."`
	CRMGroup           string   `group:"Kafka" env:"USERSYNC_CRM_GROUP" default:"crm-identity-user-sync" help:"Consumer group of the CRM processor."`
	SearchGroup        string   `group:"Kafka" env:"USERSYNC_SEARCH_GROUP" default:"identity-user-search" help:"Consumer group of the search processor."`
	KafkaTLS           bool     `group:"Kafka" env:"USERSYNC_KAFKA_TLS" help:"Use TLS. A CA or certificate file implies it."`
	KafkaCAFile        string   `group:"Kafka" env:"USERSYNC_KAFKA_CA_FILE" placeholder:"PATH" help:"PEM file of the CAs to trust instead of the system's."`
	KafkaCertFile      string   `group:"Kafka" env:"USERSYNC_KAFKA_CERT_FILE" placeholder:"PATH" help:"Client certificate for mutual TLS."`
	KafkaKeyFile       string   `group:"Kafka" env:"USERSYNC_KAFKA_KEY_FILE" placeholder:"PATH" help:"Its private key."`
	KafkaSASLMechanism string   `group:"Kafka" env:"USERSYNC_KAFKA_SASL_MECHANISM" placeholder:"NAME" help:"PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER."`
	KafkaUsername      string   `group:"Kafka" env:"USERSYNC_KAFKA_USERNAME" help:"SASL user, or OAuth client id."`
	KafkaPassword      string   `group:"Kafka" env:"USERSYNC_KAFKA_PASSWORD" help:"SASL password, or OAuth client secret."`
	KafkaPasswordFile  string   `group:"Kafka" env:"USERSYNC_KAFKA_PASSWORD_FILE" placeholder:"PATH" help:"File that holds it."`
	oauthSettings
}

// topicName is also what a group's name must be, since its topics are named after it.
var topicName = regexp.MustCompile(`^[a-zA-Z0-9_-][a-zA-Z0-9._-]{0,199}$`)

func (s *kafkaSettings) kafka(p *problems) topology.Kafka {
	host, _ := os.Hostname()
	k := topology.Kafka{
		ClientID:  fmt.Sprintf("usersync-%s-%d", host, os.Getpid()),
		Mechanism: strings.ToUpper(s.KafkaSASLMechanism), Username: s.KafkaUsername,
		Password: p.secret("KAFKA_PASSWORD", s.KafkaPassword, s.KafkaPasswordFile),
	}
	if len(s.KafkaBrokers) == 0 {
		p.missing("KAFKA_BROKERS", "the bootstrap brokers as host:port,host:port")
	}
	for i, broker := range s.KafkaBrokers {
		k.Brokers = append(k.Brokers, strings.TrimSpace(broker))
		if _, _, err := net.SplitHostPort(k.Brokers[i]); err != nil || strings.ContainsAny(broker, "/@") {
			p.add("KAFKA_BROKERS", "has a wrong address in place %d: write host:port, with no scheme or credentials", i+1)
		}
	}
	for _, name := range [...][2]string{{"KAFKA_TOPIC", s.KafkaTopic}, {"CRM_GROUP", s.CRMGroup}, {"SEARCH_GROUP", s.SearchGroup}} {
		if !topicName.MatchString(name[1]) {
			p.add(name[0], "is %q: use up to 200 letters, digits, dots, hyphens and underscores", name[1])
		}
	}
	if s.CRMGroup == s.SearchGroup {
		p.add("SEARCH_GROUP", "is the same as the CRM's: each processor needs a group of its own")
	}

	p.oneOf("KAFKA_SASL_MECHANISM", k.Mechanism, "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")
	s.addTokens(p, &k)
	switch {
	case k.Mechanism == "" && k.Username+k.Password != "":
		p.missing("KAFKA_SASL_MECHANISM", "the mechanism to use the user and password with")
	case k.Mechanism != "" && k.Username == "":
		p.missing("KAFKA_USERNAME", "the SASL user")
	case k.Mechanism != "" && k.Password == "":
		p.missing("KAFKA_PASSWORD", "the SASL password")
	}
	if s.KafkaTLS || s.KafkaCAFile+s.KafkaCertFile+s.KafkaKeyFile != "" {
		k.TLS = p.tls("KAFKA_CA_FILE", s.KafkaCAFile)
	}
	if s.KafkaCertFile+s.KafkaKeyFile != "" {
		cert, hasCert := p.file("KAFKA_CERT_FILE", s.KafkaCertFile)
		key, hasKey := p.file("KAFKA_KEY_FILE", s.KafkaKeyFile)
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil && hasCert && hasKey {
			p.add("KAFKA_CERT_FILE", "and %sKAFKA_KEY_FILE must be a PEM certificate and its unencrypted key: %v", envPrefix, err)
		}
		k.TLS.Certificates = []tls.Certificate{pair}
	}
	return k
}

// connect checks every setting read so far and connects to Kafka.
func (s *kafkaSettings) connect(ctx context.Context, p *problems) (*topology.Cluster, error) {
	kafka := s.kafka(p)
	if err := p.err(); err != nil {
		return nil, err
	}
	return kafka.Connect(ctx)
}

type crmSettings struct {
	CRMDSN            string `group:"CRM database" name:"crm-dsn" env:"USERSYNC_CRM_DSN" placeholder:"DSN" help:"Connection string."`
	CRMDSNFile        string `group:"CRM database" name:"crm-dsn-file" env:"USERSYNC_CRM_DSN_FILE" placeholder:"PATH" help:"File that holds it."`
	CRMClientsTable   string `group:"CRM database" env:"USERSYNC_CRM_CLIENTS_TABLE" default:"crm.clients" help:"Table or view of client cards."`
	CRMDocumentsTable string `group:"CRM database" env:"USERSYNC_CRM_DOCUMENTS_TABLE" default:"crm.client_search_documents" help:"Table or view of their search documents."`
}

func (s *crmSettings) crmPool(ctx context.Context, p *problems) *pgxpool.Pool {
	return openPool(ctx, p, "CRM_DSN", s.CRMDSN, s.CRMDSNFile, postgres.Writing)
}

func (s *crmSettings) cards(ctx context.Context, p *problems, m mapping.File) *crm.Sink {
	m.Clients.Name, m.Documents.Name = s.CRMClientsTable, s.CRMDocumentsTable
	return crm.New(s.crmPool(ctx, p), crm.Schema{Clients: m.Clients, Documents: m.Documents, Access: m.CRM})
}

type identitySettings struct {
	IdentityDSN        string `group:"Identity database" env:"USERSYNC_IDENTITY_DSN" placeholder:"DSN" help:"Connection string of the primary."`
	IdentityDSNFile    string `group:"Identity database" env:"USERSYNC_IDENTITY_DSN_FILE" placeholder:"PATH" help:"File that holds it."`
	IdentityUsersTable string `group:"Identity database" env:"USERSYNC_IDENTITY_USERS_TABLE" default:"identity.users" help:"Table or view of users."`
}

func (s *identitySettings) identityPool(ctx context.Context, p *problems) *pgxpool.Pool {
	return openPool(ctx, p, "IDENTITY_DSN", s.IdentityDSN, s.IdentityDSNFile, postgres.Reading)
}

func (s *identitySettings) users(ctx context.Context, p *problems, read *eventSettings) *identity.Users {
	m := read.mapping(p)
	m.Users.Name = s.IdentityUsersTable
	return identity.NewUsers(s.identityPool(ctx, p), m.Users, m.Identity, read.rules(p))
}

// source returns a function that builds the users table's reader on its first call.
func (s *identitySettings) source(ctx context.Context, p *problems, read *eventSettings) func() *identity.Users {
	return sync.OnceValue(func() *identity.Users { return s.users(ctx, p, read) })
}

func (s *identitySettings) hasIdentity() bool { return s.IdentityDSN+s.IdentityDSNFile != "" }

func openPool(ctx context.Context, p *problems, setting, dsn, file string, use postgres.Use) *pgxpool.Pool {
	if dsn+file == "" {
		p.missing(setting, "a connection string such as postgres://user:password@host:5432/database")
		return nil
	}
	if dsn = p.secret(setting, dsn, file); dsn == "" {
		return nil
	}
	pool, err := postgres.Open(ctx, dsn, use)
	if err != nil {
		p.add(setting, "is %v", err)
	}
	return pool
}

type engineSettings struct {
	ESURLs         []string `group:"Search engine" name:"es-urls" env:"USERSYNC_ES_URLS" placeholder:"URL" help:"Elasticsearch nodes."`
	ESAlias        string   `group:"Search engine" env:"USERSYNC_ES_ALIAS" default:"identity-users" help:"Alias of the index."`
	ESShards       int      `group:"Search engine" env:"USERSYNC_ES_SHARDS" default:"1" help:"Shards of an index that migrate or rebuild creates."`
	ESReplicas     string   `group:"Search engine" env:"USERSYNC_ES_REPLICAS" default:"0-1" help:"Its replicas: a number, or a range within which they follow the number of nodes."`
	ESProfile      string   `group:"Search engine" env:"USERSYNC_ES_PROFILE" default:"full" help:"Its profile: full has the specification's analyzers, lean only what usersync's own search reads."`
	ESCAFile       string   `group:"Search engine" name:"es-ca-file" env:"USERSYNC_ES_CA_FILE" placeholder:"PATH" help:"PEM file of the CAs to trust instead of the system's."`
	ESUsername     string   `group:"Search engine" env:"USERSYNC_ES_USERNAME" help:"User for basic authentication."`
	ESPassword     string   `group:"Search engine" env:"USERSYNC_ES_PASSWORD" help:"Its password."`
	ESPasswordFile string   `group:"Search engine" env:"USERSYNC_ES_PASSWORD_FILE" placeholder:"PATH" help:"File that holds it."`
	ESAPIKey       string   `group:"Search engine" name:"es-api-key" env:"USERSYNC_ES_API_KEY" help:"Encoded API key, instead of a user."`
	ESAPIKeyFile   string   `group:"Search engine" name:"es-api-key-file" env:"USERSYNC_ES_API_KEY_FILE" placeholder:"PATH" help:"File that holds it."`
}

var (
	aliasName    = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,199}$`)
	replicaCount = regexp.MustCompile(`^\d{1,2}(-(\d{1,2}|all))?$`)
)

func (s *engineSettings) transport(p *problems) esapi.Transport {
	c := elastic.Connection{
		Username: s.ESUsername, Password: p.secret("ES_PASSWORD", s.ESPassword, s.ESPasswordFile),
		APIKey: p.secret("ES_API_KEY", s.ESAPIKey, s.ESAPIKeyFile), TLS: p.tls("ES_CA_FILE", s.ESCAFile),
	}
	if len(s.ESURLs) == 0 {
		p.missing("ES_URLS", "the nodes as http://host:9200,http://host:9200")
	}
	for i, text := range s.ESURLs {
		// A URL can hold a password, so it is not quoted. An @ after the host means that part of one was taken for the host.
		u, err := url.Parse(strings.TrimRight(strings.TrimSpace(text), "/"))
		if err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https") && !strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
			c.URLs = append(c.URLs, u)
		} else {
			p.add("ES_URLS", "has a wrong URL in place %d: write http://host:9200 or https://host:9200, and give any password in %sES_PASSWORD", i+1, envPrefix)
		}
	}
	if !aliasName.MatchString(s.ESAlias) {
		p.add("ES_ALIAS", "is %q: use up to 200 lower-case letters, digits, dots, hyphens and underscores", s.ESAlias)
	}
	positive(p, "ES_SHARDS", s.ESShards)
	if c.APIKey != "" && c.Username != "" {
		p.add("ES_API_KEY", "and %sES_USERNAME are both set: keep one", envPrefix)
	} else if (c.Username == "") != (c.Password == "") {
		p.add("ES_USERNAME", "and %sES_PASSWORD go together: set both", envPrefix)
	}
	transport, err := elastic.NewTransport(c)
	if err != nil {
		p.add("ES_URLS", "cannot be used: %v", err)
	}
	return transport
}

// index returns the search sink. A command that writes no document needs no source.
func (s *engineSettings) index(p *problems, source elastic.Source) *elastic.Sink {
	if !replicaCount.MatchString(s.ESReplicas) {
		p.add("ES_REPLICAS", "is %q: give a number, or a range such as 0-2 or 1-all", s.ESReplicas)
	}
	index := elastic.New(s.transport(p), s.ESAlias, source)
	index.Replicas, index.Profile = s.ESReplicas, document.Profile(strings.ToLower(s.ESProfile))
	p.oneOf("ES_PROFILE", string(index.Profile), string(document.Full), string(document.Lean))
	return index
}

type regionSettings struct {
	PhoneRegion string `env:"USERSYNC_PHONE_REGION" default:"RU" help:"Region of phone numbers that have no country code."`
}

func (s *regionSettings) rulesFor(p *problems, m events.Mapping) *events.Rules {
	rules, err := events.NewRules(s.PhoneRegion, m)
	if err != nil {
		p.add("PHONE_REGION", "is an %v", err)
		return new(events.Rules)
	}
	return rules
}

// eventSettings say how to read the producer's events and the host's tables.
type eventSettings struct {
	Mapping string `env:"USERSYNC_MAPPING" placeholder:"PATH" help:"YAML file of how your events and tables differ from the defaults."`
	regionSettings
	parsed *mapping.File
}

// mapping reads the file once, so that every part of a command has the same.
func (s *eventSettings) mapping(p *problems) mapping.File {
	if s.parsed == nil {
		s.parsed = new(mapping.File)
		if s.Mapping != "" {
			data, _ := p.file("MAPPING", s.Mapping)
			file, err := mapping.Parse(data)
			for _, problem := range unjoin(err) {
				p.add("MAPPING", "is wrong: %v", problem)
			}
			*s.parsed = file
		}
	}
	return *s.parsed
}

func (s *eventSettings) rules(p *problems) *events.Rules { return s.rulesFor(p, s.mapping(p).Events) }

type logSettings struct {
	LogLevel  string `env:"USERSYNC_LOG_LEVEL" default:"info" help:"debug, info, warn or error. Below debug, each kind of line is rate-limited."`
	LogFormat string `env:"USERSYNC_LOG_FORMAT" default:"json" help:"json or text."`
}

func (s *logSettings) logger(p *problems) *slog.Logger {
	var level slog.Level
	if level.UnmarshalText([]byte(s.LogLevel)) != nil {
		p.add("LOG_LEVEL", "is %q: use debug, info, warn or error", s.LogLevel)
	}
	options, format := &slog.HandlerOptions{Level: level}, strings.ToLower(s.LogFormat)
	if p.oneOf("LOG_FORMAT", format, "json", "text"); format == "text" {
		return slog.New(slog.NewTextHandler(os.Stderr, options))
	}
	return slog.New(slog.NewJSONHandler(os.Stderr, options))
}
