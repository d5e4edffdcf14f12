package demo

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"
	"uuid"

	"github.com/usersync/usersync/internal/pause"
)

// Company is where the sample staff work.
var Company = uuid.MustParse("c0a80101-0000-4000-8000-000000000001")

var otherCompany = uuid.MustParse("c0a80101-0000-4000-8000-000000000002")

// Search is a term that shows one ability of the search.
type Search struct{ Term, Shows string }

// Searches are meant for the sample staff.
var Searches = []Search{
	{"shchukina", "Latin for Cyrillic"},
	{"Семенов Дима", "е for ё, a short form"},
	{"Кузнецва", "a typo"},
	{"oerbyf", "the wrong keyboard layout"},
	{"45-67", "the last digits of a phone"},
	{"Морозов", "blocked"},
	{"Волкова", "moved to another company"},
}

// sample returns the nth generated user at version 1.
func sample(n int, last, first, middle, phone string, company uuid.UUID) user {
	u := user{
		UserID: uuid.MustParse(fmt.Sprintf("5b1f0c9e-0000-4000-8000-%012d", n)), Version: 1,
		Name: name{FirstName: first, MiddleName: middle, LastName: last}, PhoneNumber: phone,
		Email: fmt.Sprintf("user%d@example.com", n), Type: "Agent", Status: "Active", CompanyID: company,
	}
	if company == uuid.Nil() {
		u.Type = "Investor"
	}
	return u
}

var (
	staff = []user{
		sample(1, "Щукина", "Юлия", "Сергеевна", "+79161234567", Company),
		sample(2, "Семёнов", "Дмитрий", "Олегович", "+79160000002", Company),
		sample(3, "Кузнецова", "Екатерина", "Павловна", "+79160000003", Company),
		sample(4, "Морозов", "Илья", "Петрович", "+79160000004", Company),
		sample(5, "Волкова", "Ольга", "Игоревна", "+79160000005", Company),
	}
	renamed  = sample(6, "Орлова", "Анна", "", "+79260000006", uuid.Nil())
	clashing = sample(7, "Соколов", "Пётр", "", "+79260000007", uuid.Nil())
)

// takenPhone is on a card that an agent entered by hand.
const takenPhone = "+79260000099"

var agencies = map[string]uuid.UUID{
	"Agency A": uuid.MustParse("7d9f2c1e-0000-4000-8000-000000000001"),
	"Agency B": uuid.MustParse("7d9f2c1e-0000-4000-8000-000000000002"),
}

// Seed creates the client cards as they are before any event.
func (w *World) Seed(ctx context.Context) error {
	byHand := sample(0, "Соколов", "П.", "", takenPhone, uuid.Nil())
	byHand.UserID = uuid.Nil()
	for _, card := range []struct {
		agency  string
		user    user
		comment string
	}{
		{"Agency A", renamed, "wants a studio"},
		{"Agency B", renamed, "call after six"},
		{"Agency A", clashing, ""},
		{"Agency A", byHand, "entered by hand"},
	} {
		if err := w.addCard(ctx, agencies[card.agency], card.user, card.comment); err != nil {
			return err
		}
	}
	return nil
}

// Play publishes the sample events and returns what they are.
func (w *World) Play(ctx context.Context) ([]string, error) {
	next := func(u user, change func(*user)) user {
		u.Version++
		change(&u)
		return u
	}
	married := next(renamed, func(u *user) { u.Name.LastName, u.PhoneNumber = "Белова", "8 (926) 555-01-23" })
	var story []string
	for _, scene := range []struct {
		caption string
		users   []user
	}{
		{"five agents join a company", staff},
		{"a client of two agencies changes her surname and phone", []user{married}},
		{"her older snapshot arrives late, and is skipped", []user{renamed}},
		{"a client takes a number that another card of his agency has: a conflict", []user{next(clashing, func(u *user) { u.PhoneNumber = takenPhone })}},
		{"an agent is blocked, another moves to a different company", []user{
			next(staff[3], func(u *user) { u.Status = "Blocked" }), next(staff[4], func(u *user) { u.CompanyID = otherCompany }),
		}},
		{"a snapshot with no valid phone becomes a dead letter", []user{sample(8, "Зайцев", "Иван", "", "12", uuid.Nil())}},
	} {
		for _, u := range scene.users {
			if err := w.upsert(ctx, u); err != nil {
				return nil, err
			}
		}
		story = append(story, scene.caption)
	}
	return story, nil
}

// KeepBusy publishes a trickle of new versions until ctx ends.
func (w *World) KeepBusy(ctx context.Context) error {
	for version := int64(2); ; version++ {
		u := staff[rand.IntN(3)]
		u.Version = version
		if err := w.upsert(ctx, u); err != nil {
			return err
		}
		if pause.For(ctx, 200*time.Millisecond) != nil {
			return nil
		}
	}
}
