package secured

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/usersync/usersync/e2e/rig"
	"github.com/usersync/usersync/tools/stack"
)

const kafkaPassword = "kafka-" + secret

// broker is Apache Kafka with an authorizer. Whoever gives no identity, as the rig does, is a superuser.
type broker struct {
	*stack.Kafka
	ca     *certificate
	caFile string
	issuer *issuer
}

func startBroker(t *testing.T) *broker {
	t.Helper()
	ca := newCA(t)
	server, tokens := ca.server(t), startIssuer(t)
	const login = "org.apache.kafka.common.security."
	kafka, err := stack.StartKafka(t.Context(), stack.Apache, stack.KafkaOptions{
		QuickStart: true,
		JVMArgs:    []string{"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + tokens.URL + "/keys"},
		Listeners:  map[string]string{"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL"},
		Files:      map[string]string{"server.pem": server.keyPEM + server.certPEM, "ca.pem": ca.certPEM},
		Properties: map[string]string{
			"ssl.keystore.type": "PEM", "ssl.keystore.location": "server.pem",
			"ssl.truststore.type": "PEM", "ssl.truststore.location": "ca.pem",
			"listener.name.mutual.ssl.client.auth": "required",

			"sasl.enabled.mechanisms":                           "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
			"listener.name.sasl.plain.sasl.jaas.config":         fmt.Sprintf("%splain.PlainLoginModule required user_plain=%q;", login, kafkaPassword),
			"listener.name.sasl.scram-sha-256.sasl.jaas.config": login + "scram.ScramLoginModule required;",
			"listener.name.sasl.scram-sha-512.sasl.jaas.config": login + "scram.ScramLoginModule required;",

			"listener.name.sasl.oauthbearer.sasl.jaas.config":                   login + "oauthbearer.OAuthBearerLoginModule required;",
			"listener.name.sasl.oauthbearer.sasl.server.callback.handler.class": login + "oauthbearer.OAuthBearerValidatorCallbackHandler",
			"listener.name.sasl.oauthbearer.connections.max.reauth.ms":          "60000",
			"sasl.oauthbearer.jwks.endpoint.url":                                tokens.URL + "/keys",
			"sasl.oauthbearer.expected.audience":                                "kafka",
			"sasl.oauthbearer.expected.issuer":                                  "tests",

			"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
			"super.users":           "User:ANONYMOUS",
		},
		FormatArgs: []string{
			"--add-scram", "SCRAM-SHA-256=[name=scram256,password=" + kafkaPassword + "]",
			"--add-scram", "SCRAM-SHA-512=[name=scram512,password=" + kafkaPassword + "]",
		},
	})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, kafka.Close()) })
	return &broker{kafka, ca, fileOf(t, ca.certPEM), tokens}
}

// superuser returns the settings of the plaintext listener.
func (b *broker) superuser() rig.Env { return rig.Env{"KAFKA_BROKERS": b.Brokers()[0]} }

func (b *broker) tls(listener string) rig.Env {
	return rig.Env{"KAFKA_BROKERS": b.Listener(listener), "KAFKA_CA_FILE": b.caFile}
}

func (b *broker) mutual(t *testing.T, client *certificate) rig.Env {
	t.Helper()
	return merged(b.tls("MUTUAL"), rig.Env{"KAFKA_CERT_FILE": fileOf(t, client.certPEM), "KAFKA_KEY_FILE": fileOf(t, client.keyPEM)})
}

func (b *broker) sasl(t *testing.T, mechanism, user, password string) rig.Env {
	t.Helper()
	return merged(b.tls("SASL"), rig.Env{"KAFKA_SASL_MECHANISM": mechanism, "KAFKA_USERNAME": user, "KAFKA_PASSWORD_FILE": fileOf(t, password+"\n")})
}

type acl struct{ resource, name, operation string }

var aclRow = regexp.MustCompile("(?m)^\\| (topic|group) \\| `(.+)` \\| (.+) \\|$")

// documentedACLs returns a table of docs/security.md, with the rig's names.
func documentedACLs(t *testing.T, r *rig.Rig, heading string) []acl {
	t.Helper()
	var acls []acl
	for _, row := range aclRow.FindAllStringSubmatch(documented(t, heading), -1) {
		for _, group := range []string{r.CRMGroup, r.SearchGroup} {
			name := strings.NewReplacer("<topic>", r.Topic, "<group>", group).Replace(row[2])
			for operation := range strings.SplitSeq(row[3], ", ") {
				acls = append(acls, acl{row[1], name, operation})
			}
		}
	}
	require.NotEmpty(t, acls)
	return acls
}

// allow gives a user the ACLs, and waits until the broker has them.
func allow(r *rig.Rig, user string, acls ...acl) {
	r.T.Helper()
	var last *kadm.ACLBuilder
	for _, a := range acls {
		operation, err := kmsg.ParseACLOperation(a.operation)
		require.NoError(r.T, err)
		last = kadm.NewACLs().Allow("User:" + user).AllowHosts("*").Operations(operation).ResourcePatternType(kadm.ACLPatternLiteral)
		if a.resource == "group" {
			last.Groups(a.name)
		} else {
			last.Topics(a.name)
		}
		results, err := r.Admin.CreateACLs(r.T.Context(), last)
		require.NoError(r.T, err)
		require.NoError(r.T, results[0].Err)
	}
	r.Await("the broker has the ACLs", func() bool {
		results, err := r.Admin.DescribeACLs(r.T.Context(), last)
		return err == nil && len(results[0].Described) > 0
	})
}
