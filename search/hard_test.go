package search_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/search"
	"github.com/usersync/usersync/search/searchtest"
)

func hardTeam() (users []events.User) {
	for _, description := range []string{
		"Лапшин Тарас _ +79170001020 t.lapshin@example.com", "Лапшин Тарас Юрьевич +79170003040", "Лапшина Вера Ивановна +79170005060",
		"Дронов Денис _ +442079460123", "Телегин Захар Ильич +375291112233", "Тер-Аванесов Карен Ашотович +4915112345678",
		"Алиханов Мурад", "Гасанлы Теймур Камиль-оглы", "Байрамова Севиль Вагиф", "Айбек~уулу Нурлан", "Жұмабаев Әлібек", "Гнатів Олексій",
		"Schröder Jörg", "Celik Gul", "O'Brien Sean", "van~Dijk Joost", "Moreau Benoît", "Гарсия Хулио", "Knight Mike",
		"Городецкая Людмила Олеговна", "Праздников Егор Львович", "Ким Ян Борисович", "Мышкин Лев", "Ежова Анна~Луиза",
	} {
		u := searchtest.Person(company, description)
		u.LastName, u.FirstName = strings.ReplaceAll(u.LastName, "~", " "), strings.ReplaceAll(u.FirstName, "~", " ")
		users = append(users, u)
	}
	return users
}

func TestPersonIsFoundFromWhatPeopleReallyTypeAndPaste(t *testing.T) {
	f := searchtest.New(t, hardTeam()...)
	// Each maps terms, separated by |, to the one best result. A question mark after that asks for a guess.
	for kind, cases := range map[string]map[string]string{
		"patronymic": {
			"Дронов Денис Петрович|Денис Петрович Дронов|Дронов Д.П.|Д. П. Дронов|Дронов Д.Д.|Дронов Денис Пет|Dronov Denis Petrovich|Дронову Денису Петровичу": "Дронов Денис?",
			"Лапшин Тарас Юрьевич|Лапшин Т.Ю.": "Лапшин Тарас Юрьевич", "Лапшин Тарас Петрович|Лпашин Тарас Петрович": "Лапшин Тарас?",
		},
		"phone": {
			"8 917 000-50-60 доб. 17|+79170005060x4|+7 (917) 000 50 60, вн. 204|8(917)0005060 (ext 9)|тел.:89170005060|+ 7 917 000–50–60": "Лапшина Вера Ивановна",
			"020 7946 0123|+44 (0)20 7946 0123|0044 20 7946 0123|8-10-44-20-7946-0123|011442079460123":                                    "Дронов Денис",
			"8 (029) 111-22-33": "Телегин Захар Ильич", "0151 12345678": "Тер-Аванесов Карен Ашотович",
			"+7 495 000-00-00, +7 917 000-50-60|8 495 000 00 00 8 917 000 50 60": "Лапшина Вера Ивановна?",
		},
		"joined and split": {
			"Тераванесов|Teravanesov Karen|Тер - Аванесов": "Тер-Аванесов Карен Ашотович", "Али Ханов|Али-Ханов Мурад|МурадАлиханов|мурадалиханов|алихановмурад": "Алиханов Мурад",
			"Vandijk|Joost Dijk": "van Dijk Joost", "Анналуиза|Анна-Луиза": "Ежова Анна Луиза", "O Brien|OBrien": "O'Brien Sean",
		},
		"pasted": {
			`«Вера Лапшина»|"Лапшина, Вера"|ФИО: Лапшина В.И.|Ответственный: Лапшина|12) Лапшина Вера|г-жа Лапшина|С уважением,` + "\nВера Лапшина|\u202aВера\u00a0Лапшина\u200e|Вера Лапшина, моб. +7 917 000 50 60": "Лапшина Вера Ивановна",
			"Тарас Лапшин<t.lapshin@example.com>;|e-mail:t.lapshin@example.com|mailto:t.lapshin@example.com?subject=x|t.lapshin@example.com.":                                                                         "Лапшин Тарас",
			"Лапшина, старший менеджер|Вера Лапшина — хранитель фондов|7\tЛапшина\tВера\t01.02.1990\tТверь|передайте вере лапшиной до пятницы|" +
				"Best regards, Vera Lapshina, Head of Partner Relations, Northern Homes LLC, 12 Lesnaya St, office 40, +7 495 000-00-00, www.example.com": "Лапшина Вера Ивановна?",
			"Тел Захар": "Телегин Захар Ильич",
		},
		"peoples": {
			"Гасанлы Теймур Камиль оглы|Теймур Камильоглы": "Гасанлы Теймур Камиль-оглы", "Байрамова Севиль Вагиф кызы": "Байрамова Севиль Вагиф?",
			"Алиханов Мурад Рустам оглы": "Алиханов Мурад?", "Айбек-уулу|Нурлан Айбек уулу": "Айбек уулу Нурлан", "Жумабаев Алибек": "Жұмабаев Әлібек", "Гнатив Алексей": "Гнатів Олексій",
		},
		"foreign":         {"Schroeder Joerg|Schroder": "Schröder Jörg", "Çelik Gül": "Celik Gul", "Benoit": "Moreau Benoît"},
		"by its sound":    {"Бенуа Моро": "Moreau Benoît?", "Julio Garcia": "Гарсия Хулио?", "Найт": "Knight Mike?", "ван Дейк": "van Dijk Joost?", "Шрёдер": "Schröder Jörg"},
		"pet names":       {"Людочка|Городецкая Люся": "Городецкая Людмила Олеговна", "Дениска|Денисочка Дронов": "Дронов Денис"},
		"short":           {"Ким|Ким Я.Б.|Yan Kim": "Ким Ян Борисович"},
		"by ear":          {"Гарадецкая|Гарадицкая Людмила": "Городецкая Людмила Олеговна?", "Празникоф": "Праздников Егор Львович?"},
		"informal latin":  {"Gorodeckaja|Gorodetzkaya Ljuda": "Городецкая Людмила Олеговна", "Prazdnikoff": "Праздников Егор Львович"},
		"one letter away": {"Мишкин|Пышкин Лев": "Мышкин Лев?", "Мышкин|Myshkin|Мыш": "Мышкин Лев"},
	} {
		t.Run(kind, func(t *testing.T) {
			for list, want := range cases {
				for term := range strings.SplitSeq(list, "|") {
					page := find(t, f, search.Request{Term: term})
					if !assert.NotEmpty(t, page.Items, term) {
						continue
					}
					best := page.Items[0]
					got := best.LastName + " " + best.FirstName
					if best.MiddleName != nil {
						got += " " + *best.MiddleName
					}
					if best.Guess {
						got += "?"
					}
					assert.Equal(t, want, got, term)
					assert.NotEmpty(t, best.Matched, term)
					if len(page.Items) > 1 {
						assert.Greater(t, best.Score, page.Items[1].Score, "%s ties: %v", term, namesOf(page))
					}
				}
			}
		})
	}
	t.Run("a user with no patronymic follows the one who has it", func(t *testing.T) {
		page := find(t, f, search.Request{Term: "Лапшин Тарас Юрьевич"})
		assert.Equal(t, []string{"Лапшин Тарас", "Лапшин Тарас"}, namesOf(page))
	})
	t.Run("a term that fits nobody", func(t *testing.T) {
		for term := range strings.SplitSeq("Лапшина Вера Петровна|Денис Петрович Соловьёв|Дронов П.Д.|Денис Петрович|С уважением, Денис Соловьёв, менеджер|"+
			"Денис Соловьёв и Олег Дронов|Олег Соловьёв <o@example.com>|+7 917 000-50-61 доб. 5060|менеджер|С уважением|ФИО:|Денис , Соловьёв|Д. Денис Соловьёв|Ван Денис", "|") {
			assert.Empty(t, namesOf(find(t, f, search.Request{Term: term})), term)
		}
	})
}
