package search_test

import (
	"strings"
	"testing"
	"uuid"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/search"
	"github.com/usersync/usersync/search/searchtest"
	"github.com/usersync/usersync/tools/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var company = uuid.MustParse("c0a80101-0000-4000-8000-000000000001")

func scopeOf(t testing.TB, company uuid.UUID) search.Scope {
	t.Helper()
	scope, err := search.Actor{Company: company, CanView: true}.Authorize(company)
	require.NoError(t, err)
	return scope
}

func people(descriptions ...string) (users []events.User) {
	for _, description := range descriptions {
		users = append(users, searchtest.Person(company, description))
	}
	return users
}

func find(t *testing.T, f *searchtest.Fixture, req search.Request) search.Page {
	t.Helper()
	page, err := f.Searcher.Search(t.Context(), scopeOf(t, company), req)
	require.NoError(t, err, req.Term)
	return page
}

func namesOf(page search.Page) (names []string) {
	for _, item := range page.Items {
		names = append(names, item.LastName+" "+item.FirstName)
	}
	return names
}

var team = []string{
	"Щукина Юлия Фёдоровна +79161234567 y.shchukina@example.com",
	"Сукин Юрий Олегович +79031112233 sales_ekb77@example.org",
	"Иванов Иван Иванович +79265550101 boss@example.com",
	"Иванов Пётр Сергеевич +79265550202",
	"Иванов Сергей Петрович +79265550303",
	"Иванов Юрий Яковлевич +79265550404",
	"Иванова Мария Ильинична +79265550505 m.ivanova@example.com",
	"Андреев Виктор Павлович +79990001122",
	"Смирнова Виктория Андреевна +79990003344",
	"Римский-Корсаков Николай Андреевич +78123334455",
	"Семёнов Артем Львович +79500006789",
	"Хрущёв Александр Никитич +79501230000",
	"Жуковская Екатерина Дмитриевна +79502220000",
	"Белов Дмитрий _ +375291234599",
	"Кравец Павел Иосифович +79503330000",
	"Tsvetkova Natal'ya Yevgenyevna +79504440000",
	"Jukov Michail _ +79505550000",
	"Котов Олег Романович +79506660000",
	"Зотов Олег Романович +79507770000",
	"Романов Глеб Львович +79508880000",
	"Tester User17 _ +79509990000",
}

func TestPersonIsFoundHoweverTheTermIsTyped(t *testing.T) {
	f := searchtest.New(t, people(team...)...)
	type terms map[string]string // from terms, separated by |, to the one best result
	for kind, cases := range map[string]terms{
		"any order": {"Щукина Юлия|юлия щукина|Фёдоровна ЩУКИНА Юлия|Щукина,Юлия": "Щукина Юлия", "user17": "Tester User17"},
		"prefix":    {"Щ|щук|Щукина Ю|Юл Щу": "Щукина Юлия", "Иванов Ив|Иванов Иван": "Иванов Иван", "Иванов Серг": "Иванов Сергей", "Рома": "Романов Глеб"},
		"initials": {
			"Иванов И.И.|И. И. Иванов|Иванов ИИ|иванов и и": "Иванов Иван", "Иванов П.С.|Иванов П.": "Иванов Пётр",
			"Иванов С.П.": "Иванов Сергей", "Кравец П.И.": "Кравец Павел",
		},
		"yo":       {"Семенов|Семёнов Артём": "Семёнов Артем", "иванов петр": "Иванов Пётр"},
		"typo":     {"Щукена|Щкуина|Щукна|Щукинна|Шукина|Зукина Юлия": "Щукина Юлия", "Иванова Марина": "Иванова Мария", "Жуковскя Екатирина|Катя Жюковскоя": "Жуковская Екатерина"},
		"declined": {"Щукиной Юлии|Щукину Юлию": "Щукина Юлия", "Жуковскую": "Жуковская Екатерина", "Павла Кравца": "Кравец Павел", "Ивановым Петром": "Иванов Пётр"},
		"hyphen":   {"Римский-Корсаков|римский корсаков|Корсаков|Римского-Корсакова": "Римский-Корсаков Николай"},
		"latin": {
			"Shchukina|Schukina Julia|Ščukina|Iuliia Shchukina": "Щукина Юлия", "Sukin": "Сукин Юрий",
			"Khrushchyov|Chruschtschow|Alexander Hruschev": "Хрущёв Александр", "Semyonov": "Семёнов Артем",
		},
		"cyrillic":    {"Цветкова Наталья|Наталия Евгеньевна": "Tsvetkova Natal'ya", "Жуков Михаил": "Jukov Michail"},
		"layout":      {"Oerbyf|.kbz oerbyf": "Щукина Юлия", "<tkjd|,tkjd": "Белов Дмитрий", "[heotd": "Хрущёв Александр", "Еымуелщмф": "Tsvetkova Natal'ya"},
		"short forms": {"Саша|Хрущёв Саша": "Хрущёв Александр", "Дима Белов": "Белов Дмитрий", "Катя": "Жуковская Екатерина"},
		"phone": {
			"+79161234567|8 (916) 123-45-67|916 123 45 67|79161234567|+7 916|8916|4567|45-67|61234": "Щукина Юлия",
			"812 333|8 812 333 44 55": "Римский-Корсаков Николай", "+375 29 123-45-99|375291234599": "Белов Дмитрий",
		},
		"email": {"sales_ekb77@example.org|<Sales_EKB77@example.org>|sales|sales_e|ekb7|ekb|@example.org|77@ex": "Сукин Юрий", "boss": "Иванов Иван", "m.iva": "Иванова Мария"},
		"mixed": {
			"Shch|Shchuk Yu|Shcukina|Sxhukina Yuliya|Щукина Yuliya|Shchukinoy|Щукеной Юлии|Oerbyjq|Oertyf|Щукина .kbz": "Щукина Юлия",
			"Иванов 0303|03-03 Ivanov|Ивонов 0303|Ivanov S.P.|Bdfyjd C/G/|Серёжа Иванов|Seryozha Ivanov":               "Иванов Сергей",
			"Иванов boss|Иванов boss@example.com|ищыы":                                                                 "Иванов Иван",
			"Кате Жуковской|Katya Zhuk|Екатерина Жуокв|Rfnz":                                                           "Жуковская Екатерина",
		},
		"exact before guess": {"Виктор Андреев": "Андреев Виктор", "Виктория Андреевна": "Смирнова Виктория", "Котов Олег": "Котов Олег", "Зотов": "Зотов Олег", "Иванова": "Иванова Мария"},
	} {
		t.Run(kind, func(t *testing.T) {
			for list, want := range cases {
				for term := range strings.SplitSeq(list, "|") {
					page := find(t, f, search.Request{Term: term})
					if !assert.NotEmpty(t, page.Items, term) {
						continue
					}
					assert.Equal(t, want, namesOf(page)[0], term)
					if len(page.Items) > 1 {
						assert.Greater(t, page.Items[0].Score, page.Items[1].Score, "%s ties: %v", term, namesOf(page))
					}
				}
			}
		})
	}
	t.Run("a term that fits nobody", func(t *testing.T) {
		for term := range strings.SplitSeq("Петухов|Щукина Ольга|Щукина 9999|Белов Бел|Котов К.К.|Романов Роман|+79161234568|+4567|"+
			"shchukina@example.com|boss@example.org|example|User18|Тимофей", "|") {
			assert.Empty(t, namesOf(find(t, f, search.Request{Term: term})), term)
		}
	})
	t.Run("query syntax stays text", func(t *testing.T) {
		for _, term := range []string{
			"*", "?", ".*", "*:*", "*@*", "b*@example.com", "bos?@example.com", `\`, "%", `"`, "[", "Щукина OR Белов", "LastName:Щукина",
			"Щ*ина", "/щук.+на/", `"}},{"match_all":{}}`, "'; DROP TABLE identity.users; --", "\x00",
		} {
			assert.Empty(t, namesOf(find(t, f, search.Request{Term: term})), term)
		}
	})
}
