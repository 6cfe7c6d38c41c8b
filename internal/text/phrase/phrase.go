// Package phrase words numbers, times and lists for people.
package phrase

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/whystuck/whystuck/internal/text/redact"
)

// Duration words a span of time as kubectl's AGE column does.
func Duration(d time.Duration) string { return duration.HumanDuration(max(d, 0)) }

// Count gives "1 node" or "3 nodes".
func Count[N int | int32 | int64](n N, noun string) string {
	return fmt.Sprintf("%d %s", n, Plural(n, noun, noun+"s"))
}

// Number writes a whole number.
func Number[N int | int32 | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// Name puts a name in quotes.
func Name(name string) string { return strconv.Quote(name) }

// Either gives "a or b".
func Either(items []string) string { return strings.Join(items, " or ") }

// Or returns the text, or the stand-in if it is empty.
func Or(text, standIn string) string {
	if text == "" {
		return standIn
	}
	return text
}

// FirstWord returns the text up to its first space.
func FirstWord(text string) string {
	word, _, _ := strings.Cut(text, " ")
	return word
}

// openers are the words that our own phrases begin with, as against names and kinds.
var openers = strings.Fields(`a an the one both something user there it its all no that this those too every what on container init image images node nodes
	finalizer finalizers claim volume provisioner objects admission quota namespace host storage scheduling mounting`)

// BeginsPlainly is true if the text's first word is an ordinary one.
func BeginsPlainly(text string) bool {
	return slices.Contains(openers, strings.ToLower(FirstWord(text)))
}

// Capital begins a sentence with a capital, unless its first word is a name such as kube-scheduler.
func Capital(text string) string {
	word := strings.TrimRight(FirstWord(text), ",:")
	if word == "" || word == "kubectl" || word == "kured" || strings.ContainsFunc(word, func(r rune) bool { return (r < 'a' || r > 'z') && r != '\'' }) {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

// Lower makes a sentence fit inside another, unless it begins with a name or a kind.
func Lower(sentence string) string {
	if !BeginsPlainly(sentence) {
		return sentence
	}
	return strings.ToLower(sentence[:1]) + sentence[1:]
}

// Plural chooses the form that agrees with n.
func Plural[N int | int32 | int64](n N, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

// List gives "a, b and c". Two or more items past most are only counted: "a, b and 3 more".
func List(items []string, most int) string {
	switch {
	case len(items) == 0:
		return ""
	case len(items) == 1:
		return items[0]
	case len(items) > most+1:
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most], ", "), len(items)-most)
	}
	return strings.Join(items[:len(items)-1], ", ") + " and " + items[len(items)-1]
}

// Clip shortens text to about most characters. It keeps both ends, because a
// wrapped error has its subject at the start and its reason at the end.
func Clip(text string, most int) string {
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	// A credential could not be recognised once it is cut off from its label.
	runes := []rune(redact.Text(text))
	if len(runes) <= most {
		return string(runes)
	}
	return string(runes[:most/2]) + " … " + string(runes[len(runes)-most/2:])
}

// Quote makes a message fit into a sentence: one line, clipped, with no full stop of its own.
func Quote(message string) string {
	return Clip(OneLine(message), 400)
}

// OneLine joins a message's lines and drops its full stop.
func OneLine(message string) string {
	return strings.TrimRight(strings.Join(strings.Fields(message), " "), ".")
}
