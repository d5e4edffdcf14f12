package names

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func skeleton(name string) string { return Likeliest(Words(name)[0]) }

func TestWordsAreSplitAndSpelledOneWay(t *testing.T) {
	for text, want := range map[string]string{
		"Пётр  Римский-Корсаков":    "петр римский корсаков",
		"Иванов И.И.":               "иванов и и",
		"Natal'ya O’Neil":           "natalya oneil",
		"Андреи\u0306 Се\u0308мин":  "андрей семин",
		"Ива\u0301нов Пет\u00adров": "иванов петров",
		"Cергeй Ivаnov":             "сергей ivanov", // look-alikes from the other script
		"Ｕｓｅｒ17":                    "user17",
		"*?\x00\xff":                "",
	} {
		assert.Equal(t, want, strings.Join(Words(text), " "), text)
	}
}

func TestSpellingsOfOneNameShareASkeleton(t *testing.T) {
	for name, spellings := range map[string]string{
		"Щукин":      "Shchukin Schukin Shhukin Ščukin Szczukin Schtschukin Chtchoukine",
		"Юрий":       "Yuriy Yuri Yury Iurii Jurij Youri",
		"Фёдор":      "Fedor Fyodor Fjodor Fiodor Fëdor",
		"Ёлкин":      "Elkin Yolkin Jolkin",
		"Иосиф":      "Iosif Yosif",
		"Хрущёв":     "Khrushchev Khrushchyov Hruschov Chruschtschow",
		"Цветаева":   "Tsvetaeva Tsvetayeva Tcvetaeva Cvetaeva",
		"Жуков":      "Zhukov Žukov Jukov Joukoff",
		"Наталья":    "Natalya Natal'ya Natalia Nataliya Natalja",
		"Александр":  "Aleksandr Alexandr Alexander Alexandre",
		"Евгений":    "Evgeniy Yevgeny Evgenii Jewgeni Evgueni",
		"Чайковский": "Chaykovskiy Tchaikovsky Czajkowski Tschaikowski",
		"Джамиля":    "Dzhamilya Djamilia Jamilya",
		"Пасхин":     "Paskhin Pashin",
		"Виктор":     "Viktor Victor Wiktor Віктор",
	} {
		for spelling := range strings.FieldsSeq(spellings) {
			assert.Contains(t, Skeletons(Words(spelling)[0]), skeleton(name), "%s as %s", name, spelling)
		}
	}
}

func TestDifferentNamesKeepDifferentSkeletons(t *testing.T) {
	for _, pair := range [][2]string{{"Щукин", "Сукин"}, {"Жуков", "Зуков"}, {"Виктор", "Виктория"}, {"Мария", "Марина"}, {"Иванов", "Иванова"}} {
		assert.NotEqual(t, skeleton(pair[0]), skeleton(pair[1]))
	}
}

func TestDeclinedFormsLeadToTheNominative(t *testing.T) {
	for name, forms := range map[string]string{
		"Иванов": "Иванова Иванову Ивановым Иванове Ивановых Ivanovym", "Иванова": "Ивановой Иванову",
		"Вольский": "Вольского Вольскому Вольским Вольском", "Вольская": "Вольской Вольскую",
		"Толстой": "Толстого Толстым", "Андрей": "Андрея Андрею Андреем Андрее", "Николай": "Николая Николаем Николае",
		"Юрий": "Юрия Юрию Юрием", "Игорь": "Игоря Игорю Игорем Игоре", "Илья": "Ильи Илье Илью Ильёй",
		"Мария": "Марии Марию Марией", "Зоя": "Зои Зое Зою Зоей", "Любовь": "Любови Любовью", "Ольга": "Ольги Ольге Ольгой",
		"Павел": "Павла Павлом", "Лев": "Льва Львом", "Кравец": "Кравца Кравцом", "Коломиец": "Коломийца",
		"Ильич": "Ильича Ильичом", "Саша": "Саше Сашей",
	} {
		for form := range strings.FieldsSeq(forms) {
			assert.Contains(t, Nominatives(skeleton(form)), skeleton(name), form)
		}
	}
}

func TestEveryLatinPrefixReachesItsName(t *testing.T) {
	for name := range strings.FieldsSeq("shchukina zhukov khrushchev tsvetkov fyodorov yuliya yelena dzhamilya dmitriev buryatsky") {
		for i := 1; i <= len(name); i++ {
			reached := false
			for _, prefix := range append(Skeletons(name[:i]), Beginnings(name[:i])...) {
				reached = reached || strings.HasPrefix(Likeliest(name), prefix)
			}
			assert.True(t, reached, "%s of %s", name[:i], name)
		}
	}
}

func TestMendingsUndoATypoInsideAGroupOfLetters(t *testing.T) {
	assert.Contains(t, Mendings("sxhukin"), skeleton("Щукин"))
	assert.Contains(t, Mendings("татьчна"), skeleton("Татьяна"))
}

func TestShortFormsWorkBothWaysButNotAcross(t *testing.T) {
	assert.Subset(t, Equivalents(skeleton("Sasha")), []string{skeleton("Александр"), skeleton("Александра")})
	assert.Contains(t, Equivalents(skeleton("Дмитрий")), skeleton("Дима"))
	assert.NotContains(t, Equivalents(skeleton("Слава")), skeleton("Стас"))
}

func TestLayoutsAreEachOthersInverse(t *testing.T) {
	require.Len(t, usKeys, len(russianKeys))
	assert.Equal(t, "Жуков Б.Ю.", InRussianLayout(":erjd </>/"))
	assert.Equal(t, string(usKeys), InUSLayout(InRussianLayout(string(usKeys))))
	assert.Less(t, Oddness("Иванов"), Oddness("Bdfyjd"))
}

func TestTheThreeWaysToASkeletonAgree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.StringMatching(`[а-я]{1,12}|[a-zšü]{1,12}`).Draw(t, "word")
		if all := Skeletons(word); len(all) > 0 {
			require.Equal(t, Likeliest(word), all[0])
			require.LessOrEqual(t, len(all), maxReadings)
		}
		fast, ok := AppendRussianSkeleton([]byte("i"), []byte(word))
		require.Equal(t, IsCyrillic(word), ok)
		if ok {
			require.Equal(t, "i"+Likeliest(word), string(fast))
		}
	})
}
