package secured

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/e2e/rig"
)

func TestSecuredKafka(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	for name, test := range map[string]func(*testing.T, *broker){
		"events flow through every kind of listener":     eventsFlowThroughEveryListener,
		"events flow past the end of an OAuth token":     eventsFlowPastTheEndOfAnOAuthToken,
		"doctor explains a refused connection":           doctorExplainsARefusedConnection,
		"the documented ACLs cover every command":        documentedACLsCoverEveryCommand,
		"the documented ACLs to migrate create and grow": documentedACLsMigrate,
		"a missing ACL is named and loses nothing":       missingACLIsNamedAndLosesNothing,
		"topics on a single broker have their safe options": func(t *testing.T, b *broker) {
			requireSafeTopics(rig.New(t, rig.CRMOnly, b.superuser()), 1, "1", thirtyDays)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, b)
		})
	}
}

func eventsFlowThroughEveryListener(t *testing.T, b *broker) {
	for name, way := range map[string]struct {
		user string
		env  rig.Env
	}{
		"TLS":           {"ANONYMOUS", b.tls("TLS")},
		"mutual TLS":    {"CN=usersync", b.mutual(t, b.ca.client(t, "usersync"))},
		"PLAIN":         {"plain", b.sasl(t, "PLAIN", "plain", kafkaPassword)},
		"SCRAM-SHA-256": {"scram256", b.sasl(t, "SCRAM-SHA-256", "scram256", kafkaPassword)},
		"SCRAM-SHA-512": {"scram512", b.sasl(t, "SCRAM-SHA-512", "scram512", kafkaPassword)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.CRMOnly, b.superuser())
			allow(r, way.user, documentedACLs(t, r, "ACLs to run")...)
			replica := r.Start(way.env, rig.Env{"LOG_LEVEL": "debug"})
			requireFlow(r, r.CRMGroup)
			assert.NotContains(t, replica.Logs(), secret)
		})
	}
}

func doctorExplainsARefusedConnection(t *testing.T, b *broker) {
	r := rig.New(t, rig.CRMOnly, b.superuser())
	stranger := newCA(t)
	for name, c := range map[string]struct {
		env           rig.Env
		cause, remedy string
	}{
		"wrong PLAIN password":         {b.sasl(t, "PLAIN", "plain", "wrong-"+secret), "Authentication failed", "USERSYNC_KAFKA_PASSWORD"},
		"wrong SCRAM password":         {b.sasl(t, "SCRAM-SHA-512", "scram512", "wrong-"+secret), "Authentication failed", "USERSYNC_KAFKA_PASSWORD"},
		"password SCRAM forbids":       {b.sasl(t, "SCRAM-SHA-256", "scram256", "\a"+secret), "characters that SCRAM forbids", "SASL"},
		"wrong OAuth secret":           {b.oauth(t, "wrong-"+secret, "kafka"), "401 invalid_client", "USERSYNC_KAFKA_OAUTH_TOKEN_URL"},
		"a token for another audience": {b.oauth(t, kafkaPassword, "mail"), "Authentication failed", "USERSYNC_KAFKA_OAUTH_SCOPES"},
		"no SASL":                      {b.tls("SASL"), "connect to Kafka", "SASL settings"},
		"no TLS":                       {rig.Env{"KAFKA_BROKERS": b.Listener("TLS")}, "connect to Kafka", "TLS"},
		"unknown CA":                   {merged(b.tls("TLS"), rig.Env{"KAFKA_CA_FILE": fileOf(t, stranger.certPEM)}), "unknown authority", "TLS"},
		"only the system's CAs":        {rig.Env{"KAFKA_BROKERS": b.Listener("TLS"), "KAFKA_TLS": "true"}, "failed to verify certificate", "TLS"},
		"another host name":            {merged(b.tls("TLS"), rig.Env{"KAFKA_BROKERS": strings.Replace(b.Listener("TLS"), "127.0.0.1", "localhost", 1)}), "wanted to match localhost", "TLS"},
		"no client certificate":        {b.tls("MUTUAL"), "certificate", "TLS"},
		"a stranger's certificate":     {b.mutual(t, stranger.client(t, "usersync")), "certificate", "TLS"},
		"no ACLs":                      {b.mutual(t, b.ca.client(t, "nobody")), "not authorized", "docs/security.md"},
	} {
		t.Run(name, func(t *testing.T) {
			r := within(t, r)
			// The broker's TLS alert can lose a race with the reset of the connection.
			r.Await("doctor says "+c.cause, func() bool {
				text := diagnosis(r, c.env)
				require.Contains(t, text, c.remedy)
				require.NotContains(t, text, secret)
				return strings.Contains(text, c.cause)
			})
		})
	}
}

// within returns the rig as a subtest must use it.
func within(t *testing.T, r *rig.Rig) *rig.Rig {
	sub := *r
	sub.T = t
	return &sub
}

func documentedACLsCoverEveryCommand(t *testing.T, b *broker) {
	r := rig.New(t, b.superuser())
	allow(r, "scram512", documentedACLs(t, r, "ACLs to run")...)
	env := b.sasl(t, "SCRAM-SHA-512", "scram512", kafkaPassword)
	mustRun(r, env, "doctor")
	replica := r.Start(env)
	user, card := requireFlow(r)
	r.RequireDoc(user)

	r.Exec("alter table crm.clients add constraint picky check (last_name <> 'Орлова')")
	user = user.Renamed("Орлова")
	r.Publish(user)
	r.Settle()
	assert.Contains(t, mustRun(r, env, "dlq", "list"), "CRM_IDENTITY_SYNC_REJECTED")
	assert.Contains(t, mustRun(r, env, "status"), "dead letters 1")
	assert.Contains(t, mustRun(r, env, "dlq", "redrive"), "crm: 1 redriven")
	r.Exec("alter table crm.clients drop constraint picky")
	r.Await("the refused user arrives", func() bool { return r.Card(card).Version == user.Version })
	r.Settle()
	r.RequireCard(card, user)

	// Healing leaves an agent's edit alone.
	r.Exec("update crm.clients set last_name = 'Белова'")
	require.Equal(t, 1, r.RunWith(env, "verify", "--grace", "0s").Code, "verify asks Kafka before it calls a difference drift")
	mustRun(r, env, "verify", "--repair", "--grace", "0s")
	mustRun(r, env, "explain", user.ID)
	mustRun(r, env, "dlq", "dismiss")
	replica.Terminate()
	lateCard := r.AddCard(rig.NewID(), user.ID, rig.NewPhone())
	mustRun(r, env, "replay", "--processor", "crm")
	mustRun(r, env, "replay", "--processor", "search", "--from", "1h")
	second := r.Start(env) // on an empty disk, so it reads both table topics
	r.Settle()
	r.RequireCard(lateCard, user)
	assert.NotContains(t, replica.Logs()+second.Logs(), "not authorized")
}

func documentedACLsMigrate(t *testing.T, b *broker) {
	r := rig.Bare(t, b.superuser())
	env := b.mutual(t, b.ca.client(t, "migrator"))
	_, err := r.Admin.CreateTopic(t.Context(), rig.Partitions, 1, nil, r.Topic)
	require.NoError(t, err)
	refused := r.RunWith(env, "migrate", "--reference-schema")
	require.Equal(t, 3, refused.Code)
	assert.Contains(t, refused.Stderr, "docs/security.md")

	allow(r, "CN=migrator", documentedACLs(t, r, "ACLs to migrate")...)
	mustRun(r, env, "migrate")
	r.MustRun("doctor")

	r.Grow(rig.Partitions + 2)
	r.Await("doctor notices the new partitions", func() bool { return r.Run("doctor").Code == 1 })
	mustRun(r, env, "migrate")
	r.MustRun("doctor")
}

func missingACLIsNamedAndLosesNothing(t *testing.T, b *broker) {
	for name, missing := range map[string]func(*rig.Rig) acl{
		"group":        func(r *rig.Rig) acl { return acl{"group", r.CRMGroup, "Read"} },
		"table":        func(r *rig.Rig) acl { return acl{"topic", r.CRMGroup + "-table", "Write"} },
		"dead letters": func(r *rig.Rig) acl { return acl{"topic", r.CRMGroup + ".dlq", "Write"} },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.CRMOnly, b.superuser())
			allow(r, "plain", slices.DeleteFunc(documentedACLs(t, r, "ACLs to run"), func(a acl) bool { return a == missing(r) })...)
			user := rig.NewUser("")
			card := r.AddCard(rig.NewID(), user.ID, rig.NewPhone())
			r.Send(user, user.WithPhone("none"))
			replica := r.Start(b.sasl(t, "PLAIN", "plain", kafkaPassword))
			var health string
			r.Await("health names the refusal", func() bool {
				_, health = replica.Get("/healthz")
				return strings.Contains(health, "authoriz")
			})
			assert.Contains(t, health, "docs/security.md")
			assert.Positive(t, r.Lag(r.CRMGroup))

			allow(r, "plain", missing(r))
			r.Settle(r.CRMGroup)
			r.RequireCard(card, user)
			assert.NotEmpty(t, r.DeadLetters(r.CRMGroup))
			assert.NotEmpty(t, r.Read(r.CRMGroup+"-table"))
		})
	}
}
