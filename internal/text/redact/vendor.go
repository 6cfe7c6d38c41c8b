package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	gitleaks "github.com/zricethezav/gitleaks/v8/config"
)

// vendorRule is the shape of one service's tokens. It is compiled when a text first has one of its keywords.
type vendorRule struct {
	ID, Regex, Path string
	Keywords        []string

	expression func() *regexp.Regexp
}

// looseShapes takes the most common tokens at any length, so that one which is cut short is masked too.
var looseShapes = vendorRule{
	Regex:    `\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}|gh[pousr]_\w{16,}|github_pat_\w{16,}|glpat-[\w-]{16,}|xox[abprs]-[\w-]{10,}|[sr]k_(?:live|test)_\w{10,}|AIza[\w-]{20,}|eyJ[\w-]{8,}\.[\w-]{8,}(?:\.[\w-]*)*|(?:sk-(?:ant-|proj-)?|hv[sb]\.|hf_|npm_|dckr_pat_|whsec_|ya29\.|GOCSPX-|tskey-)[\w-]*[A-Z][\w-]{15,})`,
	Keywords: []string{"akia", "asia", "gh", "github_pat_", "glpat-", "xox", "k_live", "k_test", "aiza", "eyj", "sk-", "hvs.", "hvb.", "hf_", "npm_", "dckr_pat_", "whsec_", "ya29.", "gocspx-", "tskey-"},
}

// vendorRules are those of gitleaks, less those for certain files and its generic one, whose job labelled does.
var vendorRules = sync.OnceValue(func() []vendorRule {
	var config struct{ Rules []vendorRule }
	if err := toml.Unmarshal([]byte(gitleaks.DefaultConfig), &config); err != nil {
		panic("the rules built into gitleaks cannot be read: " + err.Error())
	}
	rules := slices.DeleteFunc(config.Rules, func(r vendorRule) bool { return r.Path != "" || r.ID == "generic-api-key" })
	rules = append(rules, looseShapes)
	for i, r := range rules {
		rules[i].expression = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(r.Regex) })
	}
	return rules
})

var isTokenByte = alnumOr("_.~+/=-")

// vendorTokens tries the rules word by word, since they expect source code, in which a quote or a blank follows a token.
func vendorTokens(text string) (found []span) {
	const shortestToken = 16
	for run := range runs(text, isTokenByte) {
		word := strings.TrimRight(run.of(text), ".")
		if len(word) < shortestToken || !mayHoldToken(word) {
			continue
		}
		lower := strings.ToLower(word)
		for _, rule := range vendorRules() {
			if !containsAny(lower, rule.Keywords...) {
				continue
			}
			for _, m := range rule.expression().FindAllStringSubmatchIndex(word, -1) {
				// What comes before an equals sign is the label, which some rules include.
				start := m[0] + strings.IndexByte(strings.TrimRight(word[m[0]:m[1]], "="), '=') + 1
				if len(m) < 4 || m[2] < start {
					start = m[0]
				}
				if mayHoldToken(word[start:m[1]]) {
					found = append(found, span{run.start + start, run.start + skip(word, m[1], isAlnum)})
				}
			}
		}
	}
	return found
}

// mayHoldToken passes over names, digests and UIDs, which are most of the long words in a cluster.
func mayHoldToken(word string) bool {
	isIdentifier := all(word, func(c byte) bool { return isHex(c) && !isUpper(c) || c == '-' })
	for part := range runs(word, isAlnum) {
		if part.end-part.start >= 16 && !isCamelCase(part.of(word)) {
			return !isIdentifier
		}
	}
	return !isIdentifier && !isName(strings.ReplaceAll(word, "=", "-"))
}

var (
	keyBoundary = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`-{4,5} ?(BEGIN|END) [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?-{4,5}`)
	})
	keyBody = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?:(?:\s|\\+[nr])*(?:[A-Za-z0-9+/=]{16,}|(?:Proc-Type|DEK-Info): \S+))*(?:(?:\n|\\+n)[A-Za-z0-9+/=]+(?m:$))?`)
	})
)

// privateKeys finds PEM blocks, also one whose beginning or end is cut off.
func privateKeys(text string) (found []span) {
	if !strings.Contains(text, "PRIVATE KEY") {
		return nil
	}
	boundaries := keyBoundary().FindAllStringSubmatchIndex(text, -1)
	begins := func(m []int) bool { return text[m[2]:m[3]] == "BEGIN" }
	for i, m := range boundaries {
		switch {
		case !begins(m):
			// The last line may be too short to look random.
			lineEnd := skipBack(text, m[0], oneOf(" \n"))
			found = append(found, span{skipBack(text, lineEnd, func(c byte) bool { return isAlnum(c) || oneOf("+/=")(c) }), m[1]})
		case i+1 < len(boundaries) && !begins(boundaries[i+1]):
			found = append(found, span{m[0], boundaries[i+1][1]})
		default:
			if body := keyBody().FindString(text[m[1]:]); body != "" {
				found = append(found, span{m[0], m[1] + len(body)})
			}
		}
	}
	return found
}
