package events

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"uuid"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const messageIDText = "9e8d7c6b-5a49-4837-a625-140f3e2d1c0b"

func quoted(text string) string {
	data, _ := json.Marshal(text) // text always has a JSON form
	return string(data)
}

func headersOf(pairs ...string) (headers Headers) {
	for pair := range slices.Chunk(pairs, 2) {
		headers = append(headers, Header{[]byte(pair[0]), []byte(pair[1])})
	}
	return headers
}

func keyed(value string, headers ...string) Record {
	return Record{Key: []byte(userID), Value: []byte(value), Headers: headersOf(headers...)}
}

func inConnect(inner string) string {
	return `{"schema":{"type":"string","optional":false},"payload":` + inner + `}`
}
func inFrame(inner string) string { return "\x00\x00\x00\x00\x07" + inner }

// wrappings carry no metadata of their own, so each fits round anything.
var wrappings = map[string]func(string) string{
	"string":       quoted,
	"connect":      inConnect,
	"value object": func(inner string) string { return `{"Value":` + inner + `}` },
	"base64":       func(inner string) string { return quoted(base64.StdEncoding.EncodeToString([]byte(inner))) },
}

// shapes are one event as different producers send it.
var shapes = map[string]Record{
	"plain":   keyed(plain),
	"string":  keyed(quoted(plain)),
	"connect": keyed(inConnect(plain)),
	"frame":   keyed(inFrame(plain)),
	"outbox router": keyed(inConnect(quoted(payload)),
		"id", messageIDText, "eventType", UserUpserted, "CreatedAt", "1804154400000"),
	"structured cloudevent": keyed(`{"specversion":"1.0","id":"` + messageIDText + `","source":"/identity","type":"` + UserUpserted +
		`","time":"2027-03-04T10:00:00Z","data":` + payload + `}`),
	"binary cloudevent": keyed(payload,
		"ce_specversion", "1.0", "ce_id", messageIDText, "ce_type", UserUpserted, "ce_time", "2027-03-04T10:00:00Z"),
	"masstransit": keyed(`{"messageId":"` + messageIDText + `","messageType":["urn:message:Pin:IEvent","` + UserUpserted +
		`"],"message":` + payload + `,"sentTime":"2027-03-04T10:00:00Z","headers":{}}`),
	"value objects": keyed(strings.NewReplacer(`"`+userID+`"`, `{"Value":"`+userID+`"}`, `"+79161234567"`, `{"Number":{"value":"+79161234567"}}`,
		`"y@example.com"`, `{"$type":"Email","Address":"y@example.com"}`).Replace(plain)),
}

func TestEveryProducersShapeDecodesAlike(t *testing.T) {
	for name, record := range shapes {
		assert.Equal(t, clean, russian.Decode(record), name)
	}
}

func TestWrappersNestInAnyOrderRoundTheValueThePayloadAndTheKey(t *testing.T) {
	for outerName, outer := range wrappings {
		for innerName, inner := range wrappings {
			wrap, name := func(text string) string { return outer(inner(text)) }, outerName+" round "+innerName
			for shape, record := range shapes {
				if shape != "frame" {
					record.Value = []byte(inFrame(wrap(string(record.Value))))
					assert.Equal(t, clean, russian.Decode(record), "%s round %s", name, shape)
				}
			}
			assert.Equal(t, clean, respelled(t, payload, wrap(payload)), "%s round the payload", name)
			key := []byte(inFrame(wrap(quoted(userID))))
			assert.Equal(t, clean, russian.Decode(Record{Key: key, Value: []byte(plain)}), "%s round the key", name)
			assert.Equal(t, Event{Kind: Tombstone, User: User{ID: clean.User.ID}}, russian.Decode(Record{Key: key}), "%s round an erasure's key", name)
		}
	}
}

func TestWrappersEndAtTheStatedDepth(t *testing.T) {
	value := plain
	for range MaxWrappers {
		value = inConnect(value)
	}
	require.Equal(t, clean, russian.Decode(keyed(value)))
	require.Equal(t, faultTooWrapped, russian.Decode(keyed(inConnect(value))).Fault)
}

func TestANameThatLooksLikeJSONStaysText(t *testing.T) {
	const name = `{"Value":"Анна"}`
	require.Equal(t, name, respelled(t, `"Юлия"`, quoted(name)).User.FirstName)
}

func TestAvroAndProtobufAreNamed(t *testing.T) {
	for _, body := range []string{"\x48" + userID + "\x0a\x10Юлия", "\x00\x0a\x24" + userID + "\x10\x05", "\x02\xff\xfe"} {
		fault := russian.Decode(keyed(inFrame(body), "id", messageIDText, "eventType", UserUpserted)).Fault
		require.ErrorContains(t, fault, "Avro or Protobuf behind a Schema Registry frame", "%q", body)
	}
}

func TestABinaryKeyIsReadInEitherByteOrder(t *testing.T) {
	dotnet, err := hex.DecodeString("105c3e7a" + "b491" + "6d4f" + "8c2a0d5e6f708192")
	require.NoError(t, err)
	for _, key := range [][]byte{dotnet, clean.User.ID[:], []byte(inConnect(quoted(base64.StdEncoding.EncodeToString(dotnet))))} {
		require.Equal(t, clean, russian.Decode(Record{Key: key, Value: []byte(plain)}))
		erasure := russian.Decode(Record{Key: key})
		require.Contains(t, []uuid.UUID{erasure.User.ID, erasure.OrUser}, clean.User.ID)
	}
	dotnet[15]++
	require.Equal(t, CauseKeyMismatch, russian.Decode(Record{Key: dotnet, Value: []byte(plain)}).Fault.Cause)
}

func TestAMessageIdThatIsNoGUIDKeepsItsStoredForm(t *testing.T) {
	// RFC 9562's version 5 of "order-17" in the OID namespace.
	require.Equal(t, "c4da1c9b-1a20-5db2-94f5-9c3c91012b1c", respelled(t, messageIDText, "order-17").MessageID.String())
}

func BenchmarkDecode(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		b.Run(name, func(b *testing.B) {
			record := shapes[name]
			for b.Loop() {
				russian.Decode(record)
			}
		})
	}
}
