package main

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
	"uuid"

	"github.com/usersync/usersync/events"
)

// Everything about a made-up user is a function of the user's number and
// version, so a check can work out what any row should hold.

const (
	companies = 500
	// maxUsers is how many users can each have a hundred phone numbers of their own.
	maxUsers = 10_000_000
	// enteredVersion is the snapshot whose phone the cards start with. Topics begin with the next one.
	enteredVersion = 1
)

var (
	maleNames = strings.Fields(`Александр Алексей Андрей Антон Аркадий Артём Борис Вадим Валерий Виктор Владимир Геннадий Глеб
		Денис Дмитрий Евгений Егор Иван Игорь Кирилл Леонид Максим Михаил Никита Николай Олег Павел Руслан Сергей Юрий`)
	femaleNames = strings.Fields(`Алина Алла Анастасия Анна Валерия Вера Галина Дарья Диана Екатерина Елена Елизавета Инна Ирина
		Кристина Лариса Лидия Маргарита Марина Мария Надежда Наталья Нина Ольга Светлана София Тамара Татьяна Юлия Яна`)
	fathers = strings.Fields(`Александров Алексеев Андреев Антонов Борисов Вадимов Валерьев Викторов Владимиров Геннадьев Денисов
		Дмитриев Егоров Иванов Игорев Леонидов Максимов Михайлов Николаев Олегов Павлов Петров Сергеев Степанов Юрьев`)
	surnameRoots = strings.Fields(`Бел Бобр Быстр Вин Волк Ворон Гал Голуб Гонч Горб Гром Гус Дуб Ерм Жур Зайц Зим Зуб Кал Карп Кис
		Коз Ком Кон Крыл Кузн Лап Леб Лис Мал Медв Мельн Мороз Нос Орл Пан Пест Пол Рог Рыб Сав Сид Смол Сок Сыч Тих Фом Хар Черн Щук`)
	surnameMiddles = strings.Split(",ак,ан,ар,аш,ал,ат,ач,ен,ет,ец,ик,ил,ин,иц,иш,ич,ок,он,ор,ух,уш,ун,ут,ык,ыш,як,ян,юк,юш", ",")
	surnameEndings = []string{"ов", "ов", "ев", "ин"}
	mailHosts      = []string{"example.com", "example.org", "mail.example.net"}
	userTypes      = []string{"Agent", "Agent", "Agent", "Manager", "Investor"}
	epoch          = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)
)

// trait names an independent source of chance.
type trait uint64

const (
	userIDs trait = iota
	companyIDs
	messageIDs
	persons
	surnames
	renames
	newPhones
	statuses
)

// dice gives the same throws for the same trait, number and version.
type dice struct{ rand.PCG }

func roll(t trait, number int, version int64) dice {
	var d dice
	d.Seed(uint64(number)*0x9e3779b97f4a7c15, uint64(version)<<8|uint64(t))
	return d
}

func (d *dice) below(n int) int { return int(d.Uint64() % uint64(n)) }

func (d *dice) pick(from []string) string { return from[d.below(len(from))] }

// makeID returns a UUID that sorts at random and ends with its number.
func makeID(t trait, number int, version int64) (id uuid.UUID) {
	d := roll(t, number, version)
	binary.BigEndian.PutUint64(id[:], d.Uint64())
	binary.BigEndian.PutUint64(id[8:], d.Uint64()<<32|uint64(number))
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return id
}

func userID(user int) uuid.UUID { return makeID(userIDs, user, 0) }

func numberOf(id uuid.UUID) int { return int(binary.BigEndian.Uint32(id[12:])) }

func companyID(number int) uuid.UUID { return makeID(companyIDs, number%companies, 0) }

// lastChange returns the version at which a trait that changes once in so many versions last did.
func lastChange(t trait, user int, version int64, oneIn int) int64 {
	for ; version > enteredVersion; version-- {
		if d := roll(t, user, version); d.below(oneIn) == 0 {
			break
		}
	}
	return version
}

// phoneAt returns a number that no other user ever has. One version in ten changes it.
func phoneAt(user int, version int64) string {
	const scatter = 387_420_489 // shares no factor with 10, so no two numbers collide
	serial := int64(user)*100 + lastChange(newPhones, user, version, 10)%100
	return fmt.Sprintf("+79%09d", serial*scatter%1e9)
}

// person returns a user's snapshot. One version in three changes the surname.
func person(user int, version int64) events.User {
	d, family, status := roll(persons, user, 0), roll(surnames, user, lastChange(renames, user, version, 3)), roll(statuses, user, version)
	u := events.User{
		ID: userID(user), Version: version, CompanyID: companyID(user), Phone: phoneAt(user, version),
		Email: fmt.Sprintf("%c%c.%x@%s", 'a'+d.below(26), 'a'+d.below(26), d.below(1<<24), d.pick(mailHosts)),
		Type:  d.pick(userTypes), Status: events.StatusActive, UpdatedAt: epoch.Add(time.Duration(version)*time.Hour + time.Duration(user)*time.Millisecond),
		LastName: family.pick(surnameRoots) + family.pick(surnameMiddles) + family.pick(surnameMiddles) + family.pick(surnameEndings),
	}
	if d.below(2) == 0 {
		u.FirstName, u.MiddleName = d.pick(maleNames), d.pick(fathers)+"ич"
	} else {
		u.FirstName, u.MiddleName, u.LastName = d.pick(femaleNames), d.pick(fathers)+"на", u.LastName+"а"
	}
	if d.below(20) == 0 {
		u.MiddleName = ""
	}
	if status.below(10) == 0 {
		u.Status = events.StatusBlocked
	}
	return u
}
