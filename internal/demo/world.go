// Package demo plays the identity service and the CRM for `usersync demo`, with made-up sample data.
package demo

import (
	"context"
	"encoding/json"
	"time"
	"uuid"

	"github.com/IBM/sarama"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/internal/postgres"
)

type name struct{ FirstName, MiddleName, LastName string }

type user struct {
	UserID                           uuid.UUID `json:"UserId"`
	Version                          int64
	Name                             name
	PhoneNumber, Email, Type, Status string
	CompanyID                        uuid.UUID `json:"CompanyId"`
}

// World is the host application: its reference tables, in one database, and its topic.
type World struct {
	db       *pgxpool.Pool
	producer sarama.SyncProducer
	topic    string
}

// NewWorld connects a producer.
func NewWorld(db *pgxpool.Pool, brokers []string, topic string) (*World, error) {
	config := sarama.NewConfig()
	config.Producer.Return.Successes = true
	producer, err := sarama.NewSyncProducer(brokers, config)
	return &World{db: db, producer: producer, topic: topic}, err
}

// Close closes the producer.
func (w *World) Close() error { return w.producer.Close() }

// upsert saves a user and then publishes the snapshot, as the identity service does.
func (w *World) upsert(ctx context.Context, u user) error {
	_, err := w.db.Exec(ctx, `
		insert into identity.users as old (id, company_id, first_name, middle_name, last_name, phone_number, email, type, status, version)
		values ($1, $2, $3, nullif($4, ''), $5, $6, $7, $8, $9, $10)
		on conflict (id) do update
		set (company_id, first_name, middle_name, last_name, phone_number, email, type, status, version, updated_at) =
		    ($2, $3, nullif($4, ''), $5, $6, $7, $8, $9, $10, now())
		where old.version < $10`,
		u.UserID, postgres.ID(u.CompanyID), u.Name.FirstName, u.Name.MiddleName, u.Name.LastName, u.PhoneNumber, u.Email, u.Type, u.Status, u.Version)
	if err != nil {
		return err
	}
	value, err := json.Marshal(struct {
		MessageID       uuid.UUID `json:"MessageId"`
		EventType       string
		ContractVersion int
		CreatedAt       time.Time
		Payload         user
	}{uuid.New(), events.UserUpserted, events.ContractVersion, time.Now(), u})
	if err != nil {
		return err
	}
	_, _, err = w.producer.SendMessage(&sarama.ProducerMessage{Topic: w.topic, Key: sarama.StringEncoder(u.UserID.String()), Value: sarama.ByteEncoder(value)})
	return err
}

func (w *World) addCard(ctx context.Context, tenant uuid.UUID, u user, comment string) error {
	_, err := w.db.Exec(ctx, `
		insert into crm.clients (tenant_id, investor_user_id, first_name, last_name, phone_number, comment) values ($1, $2, $3, $4, $5, $6)`,
		tenant, postgres.ID(u.UserID), u.Name.FirstName, u.Name.LastName, u.PhoneNumber, comment)
	return err
}

// Card is a client card as the demo shows it.
type Card struct{ Agency, Name, Phone, Version, Comment string }

// Cards reads every card from the database.
func (w *World) Cards(ctx context.Context) ([]Card, error) {
	rows, _ := w.db.Query(ctx, `
		select tenant_id, last_name || ' ' || first_name, phone_number, coalesce('v' || identity_user_version, '-'), comment
		from crm.clients order by investor_user_id, tenant_id`)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (Card, error) {
		var (
			card   Card
			tenant uuid.UUID
		)
		err := row.Scan(&tenant, &card.Name, &card.Phone, &card.Version, &card.Comment)
		for agency, id := range agencies {
			if id == tenant {
				card.Agency = agency
			}
		}
		return card, err
	})
}
