package main

import (
	"strings"

	"github.com/usersync/usersync/events"
	"github.com/usersync/usersync/search/names"
)

// class is one way of asking for a user. Its term is empty if it does not suit them.
type class struct {
	name string
	term func(c crowd, u *events.User) string
}

var classes = []class{
	{"exact", func(c crowd, u *events.User) string { return c.someOfName(u) }},
	{"prefix", func(c crowd, u *events.User) string {
		first := []rune(u.FirstName)
		return u.LastName + " " + string(first[:1+c.IntN(len(first)-1)])
	}},
	{"initials", func(_ crowd, u *events.User) string {
		return u.LastName + " " + string([]rune(u.FirstName)[0]) + "." + string([]rune(u.MiddleName)[0]) + "."
	}},
	{"yo", func(_ crowd, u *events.User) string {
		name := u.LastName + " " + u.FirstName + " " + u.MiddleName
		return onlyIf(strings.Contains(name, "ё"), strings.ReplaceAll(name, "ё", "е"))
	}},
	{"typo", func(c crowd, u *events.User) string { return c.mistype(u.LastName) + " " + u.FirstName }},
	{"case", func(_ crowd, u *events.User) string {
		stem, feminine := strings.CutSuffix(u.LastName, "ва")
		first, regular := strings.CutSuffix(u.FirstName, "а")
		return onlyIf(feminine && regular, stem+"вой "+first+"е")
	}},
	{"latin", func(c crowd, u *events.User) string {
		return onlyIf(names.IsCyrillic(u.LastName), inLatin(c.someOfName(u)))
	}},
	{"cyrillic", func(_ crowd, u *events.User) string {
		for _, surname := range commonSurnames {
			if inLatin(surname) == u.LastName {
				return surname
			}
		}
		return ""
	}},
	{"layout", func(c crowd, u *events.User) string {
		return onlyIf(names.IsCyrillic(u.LastName), names.InUSLayout(c.someOfName(u)))
	}},
	{"phone", func(c crowd, u *events.User) string {
		return c.pick([]string{u.Phone, "8 (" + u.Phone[2:5] + ") " + u.Phone[5:], u.Phone[:8], u.Phone[8:], u.Phone[4:10]})
	}},
	{"email", func(c crowd, u *events.User) string {
		at := strings.IndexByte(u.Email, '@')
		return c.pick([]string{u.Email, u.Email[:at-1], u.Email[3:at]})
	}},
	{"mixed", func(c crowd, u *events.User) string {
		return c.pick([]string{u.LastName + " " + u.Phone[8:], c.mistype(inLatin(u.LastName)) + " " + inLatin(u.FirstName)[:3]})
	}},
	{"pasted", func(c crowd, u *events.User) string {
		name := u.FirstName + " " + u.LastName
		return c.pick([]string{name + " <" + u.Email + ">", "С уважением, " + name + ", мастер участка, тел. " + u.Phone + " доб. 12", u.FirstName + u.LastName})
	}},
	{"none", func(c crowd, u *events.User) string {
		stranger := c.person(u.CompanyID)
		return c.pick([]string{stranger.LastName + " " + stranger.FirstName, stranger.Phone, stranger.Email})
	}},
	{"list", func(crowd, *events.User) string { return " " }},
}

func onlyIf(suits bool, term string) string {
	if !suits {
		return ""
	}
	return term
}

func (c crowd) someOfName(u *events.User) string {
	return c.pick([]string{u.LastName, u.LastName + " " + u.FirstName, u.FirstName + " " + u.MiddleName + " " + u.LastName})
}

// mistype swaps two neighbouring letters.
func (c crowd) mistype(word string) string {
	letters := []rune(word)
	i := c.IntN(len(letters) - 1)
	letters[i], letters[i+1] = letters[i+1], letters[i]
	return string(letters)
}
