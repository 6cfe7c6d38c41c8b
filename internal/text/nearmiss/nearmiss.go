// Package nearmiss finds the name that someone probably meant to type.
package nearmiss

import (
	"slices"
	"strings"
	"unicode"
)

// Find returns the candidate that want is most likely a slip for. Names that
// differ only in their digits (node-1, node-2) are siblings, not slips.
func Find(want string, candidates []string) (string, bool) {
	best, bestDistance := "", min(2, len(want)/3)+1
	for _, candidate := range candidates {
		if candidate == want || withoutDigits(candidate) == withoutDigits(want) {
			continue
		}
		d := distance(strings.ToLower(want), strings.ToLower(candidate))
		if d < bestDistance || (d == bestDistance && candidate < best) {
			best, bestDistance = candidate, d
		}
	}
	return best, best != ""
}

// FindAffixed returns the only candidate that is the name with a prefix or a suffix, such as kustomize and Helm add.
func FindAffixed(want string, candidates []string) (string, bool) {
	found := slices.DeleteFunc(slices.Clone(candidates), func(c string) bool { return !strings.HasSuffix(c, "-"+want) && !strings.HasPrefix(c, want+"-") })
	if len(found) != 1 {
		return "", false
	}
	return found[0], true
}

// FindKey is Find for a label's key, which may also have a wrong or missing prefix.
func FindKey(want string, candidates []string) (string, bool) {
	if key, found := Find(want, candidates); found {
		return key, true
	}
	name := func(key string) string { return key[strings.LastIndexByte(key, '/')+1:] }
	for _, candidate := range candidates {
		if candidate != want && name(candidate) == name(want) {
			return candidate, true
		}
	}
	return "", false
}

func withoutDigits(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsDigit(r) {
			return -1
		}
		return r
	}, s)
}

// distance counts insertions, deletions, substitutions and swaps of neighbours.
func distance(a, b string) int {
	older, previous, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range previous {
		previous[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			change := 1
			if a[i-1] == b[j-1] {
				change = 0
			}
			row[j] = min(previous[j]+1, row[j-1]+1, previous[j-1]+change)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
		older, previous, row = previous, row, older
	}
	return previous[len(b)]
}
