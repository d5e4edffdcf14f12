package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
	"unicode"
	"uuid"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/search/names"
)

var (
	// men pairs each first name with the stem of its patronymic.
	men = strings.Fields(`Александр:Александров Сергей:Сергеев Дмитрий:Дмитриев Андрей:Андреев Алексей:Алексеев
		Владимир:Владимиров Иван:Иванов Михаил:Михайлов Николай:Николаев Евгений:Евгеньев Максим:Максимов
		Юрий:Юрьев Игорь:Игорев Виктор:Викторов Павел:Павлов Олег:Олегов Роман:Романов Пётр:Петров
		Анатолий:Анатольев Василий:Васильев Константин:Константинов Вячеслав:Вячеславов Артём:Артёмов
		Фёдор:Фёдоров Григорий:Григорьев Борис:Борисов Руслан:Русланов Тимур:Тимуров Яков:Яковлев`)
	women = strings.Fields(`Елена Ольга Наталья Татьяна Анна Ирина Мария Екатерина Светлана Юлия Анастасия Марина
		Людмила Галина Дарья Надежда Виктория Ксения Любовь Оксана Полина Евгения Валентина Жанна Эльвира Зоя`)
	commonSurnames = strings.Fields(`Иванов Смирнов Кузнецов Попов Васильев Петров Соколов Михайлов Новиков Фёдоров
		Морозов Волков Алексеев Лебедев Семёнов Егоров Павлов Козлов Степанов Николаев Орлов Андреев Макаров
		Никитин Захаров Зайцев Соловьёв Борисов Яковлев Григорьев Романов Воробьёв Щербаков Жуков Цветков`)
	onsets   = strings.Fields("б в г д ж з к л м н п р с т ф х ц ч ш щ бр гр др кр пр тр ст ск кл пл св хр")
	nuclei   = strings.Fields("а о е и у а о е я ю")
	codas    = strings.Fields("б в г д ж з к л м н п р с т х ч ш лк рк нк ст рн шк")
	suffixes = strings.Fields("ов ов ов ев ин ин ский енко ук ян")
)

// crowd makes up people. A few surnames are common and most are rare, so that
// the engine's dictionary grows as it would with real ones.
type crowd struct {
	*rand.Rand
	ids *rand.ChaCha8
}

func newCrowd(seed byte) crowd {
	source := rand.NewChaCha8([32]byte{seed})
	return crowd{rand.New(source), source}
}

func (c crowd) id() (id uuid.UUID) {
	_, _ = c.ids.Read(id[:]) // never fails
	return id
}

func (c crowd) pick(from []string) string { return from[c.IntN(len(from))] }

// popular favours the start of a list.
func (c crowd) popular(from []string) string { return from[c.IntN(c.IntN(len(from))+1)] }

func (c crowd) surname() string {
	if c.IntN(4) == 0 {
		return c.popular(commonSurnames)
	}
	stem := c.pick(onsets) + c.pick(nuclei) + c.pick(codas)
	if c.IntN(2) == 0 {
		stem += c.popular(nuclei) + c.popular(codas)
	}
	letters := []rune(stem + c.pick(suffixes))
	letters[0] = unicode.ToUpper(letters[0])
	return string(letters)
}

func (c crowd) person(company uuid.UUID) events.User {
	u := events.User{
		ID: c.id(), CompanyID: company, Version: 1, Type: "Agent", Status: events.StatusActive,
		LastName: c.surname(), Phone: fmt.Sprintf("+79%09d", c.IntN(1e9)), UpdatedAt: time.Now(),
	}
	u.FirstName, _, _ = strings.Cut(c.popular(men), ":")
	_, father, _ := strings.Cut(c.popular(men), ":")
	u.MiddleName = father + "ич"
	if c.IntN(2) == 0 {
		u.FirstName, u.MiddleName = c.popular(women), father+"на"
		if stem, ok := strings.CutSuffix(u.LastName, "ий"); ok {
			u.LastName = stem + "ая"
		} else if strings.HasSuffix(u.LastName, "в") || strings.HasSuffix(u.LastName, "ин") {
			u.LastName += "а"
		}
	}
	u.Email = fmt.Sprintf("%s.%s%d@example.com", inLatin(u.FirstName)[:1], inLatin(u.LastName), c.IntN(100))
	if c.IntN(10) == 0 {
		u.FirstName, u.MiddleName, u.LastName = inLatin(u.FirstName), inLatin(u.MiddleName), inLatin(u.LastName)
	}
	if c.IntN(10) == 0 {
		u.Status = events.StatusBlocked
	}
	return u
}

func inLatin(text string) string {
	return strings.TrimSpace(string(names.AppendLatin(nil, names.AppendWords(nil, text))))
}
