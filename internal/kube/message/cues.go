package message

import (
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// cues returns lower-case strings of which any match of the pattern contains at
// least one. Looking for those is a hundred times cheaper than compiling and running it.
func cues(pattern string) []string {
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		panic(err) // The tables are constants, and a test parses every row.
	}
	return required(parsed)
}

func required(r *syntax.Regexp) []string {
	best := []string{""}
	switch r.Op {
	case syntax.OpLiteral:
		return []string{strings.ToLower(string(r.Rune))}
	case syntax.OpCapture, syntax.OpPlus:
		return required(r.Sub[0])
	case syntax.OpAlternate:
		best = nil
		for _, alternative := range r.Sub {
			best = append(best, required(alternative)...)
		}
	case syntax.OpConcat:
		for _, part := range r.Sub {
			if candidate := required(part); shortest(candidate) > shortest(best) {
				best = candidate
			}
		}
	}
	return best
}

func shortest(texts []string) int {
	return len(slices.MinFunc(texts, func(a, b string) int { return len(a) - len(b) }))
}

var vocabulary = sync.OnceValue(func() map[string]bool {
	words := map[string]bool{}
	for _, t := range tables {
		for _, r := range t.rows {
			for _, word := range strings.FieldsFunc(strings.ToLower(r.pattern), func(r rune) bool { return !unicode.IsLetter(r) }) {
				words[word] = len(word) > 1
			}
		}
	}
	return words
})

// Word is true of a word that any known wording has.
func Word(word string) bool { return vocabulary()[strings.ToLower(word)] }
