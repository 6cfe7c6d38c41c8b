package redact

import (
	"regexp"
	"strings"
	"sync"
)

// link is how a label is joined to its value.
type link int

const (
	// assigned leaves no doubt that a value follows: key=value, "key": "value", <key>value.
	assigned link = iota
	// colon may also come before a wrapped error, as in "parse token: unexpected end".
	colon
	// argument is the blank after a flag.
	argument
	// spoken is the blank after a word of a sentence.
	spoken
)

type label struct {
	name string
	strength
	link
	// before is the word before it, in lower case.
	before string
}

// lookupWords come before "secret" when a name follows, and kindWords before a name that only looks like a label.
var (
	lookupWords = wordSet("get getting read reading find found load loading fetch fetching missing create creating update sync mount retrieve such from")
	kindWords   = wordSet("volume container pod secret configmap key deployment statefulset daemonset job cronjob service namespace node image host lookup")
)

// marks decides whether a value is the credential that the label speaks of.
func (l label) marks(v candidate) bool {
	if l.strength == unmarked || v.standsForSomethingElse() {
		return false
	}
	isQuotedPassword := l.strength == password && v.quoted
	if l.link == spoken && !isQuotedPassword {
		return l.marksInSentence(v)
	}
	if l.link != assigned && (v.isSentenceWord() || v.isVariableName()) {
		return false
	}
	switch l.strength {
	case ambiguous:
		return (len(v.text) >= Shortest && !isPlain(v.text)) || l.marksUserAndPassword(v)
	case secretObject:
		return !isPlain(v.text) && !l.marksSecretName(v)
	case token:
		isCount := len(v.text) < Shortest && all(v.text, isDigit)
		return !isCount && !l.precedesError(v)
	}
	return true
}

// marksUserAndPassword is true of auth="user:password".
func (l label) marksUserAndPassword(v candidate) bool {
	isPair := strings.Count(v.text, ":") == 1 && !strings.Contains(v.text, " ")
	return strings.EqualFold(l.name, "auth") && v.quoted && isPair && !IsAddress(v.text)
}

// marksSecretName is true where "secret" is followed by the name of one.
func (l label) marksSecretName(v candidate) bool {
	isLookup := lookupWords[l.before] || v.notFound
	return isLowerCaseName(v.text) && (isLookup || strings.Contains(v.text, "/"))
}

// precedesError is true of "renew token: vault:8200 refused", where the colon wraps an error.
func (l label) precedesError(v candidate) bool {
	if l.link != colon || v.quoted {
		return false
	}
	beginsSentence := v.continued && isName(v.text) && !has(v.text, isDigit)
	isTokenSecret := isName(v.text) && strings.Contains(v.text, "-token-")
	return isWord(v.text) || beginsSentence || isTokenSecret || (v.continued && IsAddress(v.text))
}

func (l label) marksInSentence(v candidate) bool {
	switch {
	case l.strength == ambiguous, len(v.text) < Shortest, isPlain(v.text), strings.Contains(strings.TrimRight(v.text, "="), "="):
		return false
	case strings.HasSuffix(v.text, Mask):
		return false
	case l.strength == secretObject:
		return !isLowerCaseName(v.text) && !strings.Contains(v.text, "/")
	}
	return has(v.text, isDigit) || all(v.text, isAlnum)
}

// labelled finds the values of keys, flags, headers and elements whose names mark a credential.
func labelled(text string) (found []span) {
	var line commandLine
	var previous span
	for word := range runs(text, isNameByte) {
		if len(found) > 0 && word.start < found[len(found)-1].end {
			continue
		}
		gap := text[previous.end:word.start]
		if strings.Contains(gap, "\n") {
			line = commandLine{}
		}
		value, ok := line.credential(text, word)
		if !ok {
			before := ""
			if strings.Trim(gap, `"'\`) == " " {
				before = previous.of(text)
			}
			value, ok = labelledValue(text, word, before)
		}
		if previous = word; ok {
			found = append(found, value)
		}
	}
	return found
}

func labelledValue(text string, word span, before string) (span, bool) {
	l := label{name: word.of(text)}
	if l.strength = strengthOf(l.name); l.strength == unmarked || strings.HasSuffix(l.name, ".") {
		return span{}, false
	}
	l.before = strings.ToLower(before)
	if keyKinds[l.before] && (strings.EqualFold(l.name, "key") || strings.EqualFold(l.name, "secret")) {
		l.strength = token
	}
	at, ok := l.follow(near(text, word.end), word)
	if !ok {
		return span{}, false
	}
	if whole, ok := l.enclosed(text, word, at); ok {
		return whole, !isPlaceholder(whole.of(text))
	}
	at = l.skipScheme(near(text, at), at)
	v := valueAt(near(text, at), at)
	if v.isObject() || !l.marks(v) {
		return span{}, false
	}
	return valueAt(text, at).span, true
}

var (
	// pairedValue follows a label that is itself a value, as in {"name": "DB_PASSWORD", "value": "x"}, or the path of a field that was refused.
	pairedValue = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(?i:[\\"'\]]*(?:</\w+>)?[\s,;:+-]*(?:invalid )?[\\"'<]*value[\\"']*(?: ?[:=] *|>)|"\]=>\s+string\(\d+\) )`)
	})
	// spokenLink is what a sentence puts between a label and its value.
	spokenLink = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^ +(?:(?:for|of) (?:user )?\S+(?::| is| was) |(?:is|was|set to|to|used|provided|given|received|value):? )?`)
	})
)

// follow reads what joins the label to its value, and returns where that begins.
func (l *label) follow(text string, word span) (at int, ok bool) {
	if rest := text[word.end:]; containsAny(rest[:min(len(rest), 48)], "value", "Value", "string(") {
		if m := pairedValue().FindString(rest); m != "" {
			return word.end + len(m), true
		}
	}
	if at, ok := elementContent(text, word); ok {
		return at, true
	}
	closed := skip(text, word.end, oneOf(`\"']`+"`"))
	at = skip(text, closed, isBlank)
	isFlag := l.name[0] == '-'
	switch rest := text[at:]; {
	case strings.HasPrefix(rest, "=>"), strings.HasPrefix(rest, ":="), strings.HasPrefix(rest, "->"), strings.HasPrefix(rest, "== "):
		return skip(text, at+2, isBlank), true
	case strings.HasPrefix(rest, "= ") && at == closed:
		// The value is empty, and the next field follows.
		return 0, false
	case strings.HasPrefix(rest, "="):
		return skip(text, at+1, isBlank), true
	case strings.HasPrefix(rest, ":"):
		return l.followColon(text, word, at)
	case isFlag:
		l.link = argument
		return nextArgument(text, word.end)
	case strings.HasPrefix(rest, ","):
		return l.followComma(text, word, skip(text, at+1, isBlank))
	case at > word.end && closed == word.end:
		if l.link = spoken; kindWords[l.before] || byteAt(text, word.start-1) == '/' {
			l.strength = min(l.strength, secretObject)
		}
		return word.end + len(spokenLink().FindString(text[word.end:])), true
	}
	return 0, false
}

// followComma tells a pair, such as ('password', 'x') or {password,"x"}, from a list of keys.
func (l *label) followComma(text string, word span, at int) (int, bool) {
	v := valueAt(text, at)
	opens := oneOf("({")(byteAt(text, skipBack(text, word.start, oneOf(`\"'`))-1))
	closes := oneOf(")}")(byteAt(text, skip(text, v.end, oneOf(`\"'>`))))
	if !opens || !closes {
		l.strength = ambiguous
		return at, v.quoted && !isLowerCaseName(v.text)
	}
	return at, v.quoted
}

// followColon tells a key from a name that a colon follows: a host with its port, an image with its tag, a file with its error.
func (l *label) followColon(text string, word span, colonAt int) (at int, ok bool) {
	at = skip(text, colonAt+1, isBlank)
	v := valueAt(text, at)
	quotedName := isQuote(text[colonAt-1]) || colonAt > word.end
	inAddress := oneOf("/@:")(byteAt(text, word.start-1))
	switch tight := at == colonAt+1; {
	case v.quoted && (quotedName || tight):
		return at, true
	case v.text == "|", v.text == "|-", v.text == ">-":
		return skip(text, v.end, oneOf(" \n")), true
	case tight && inAddress:
		return 0, false
	case tight && (l.strength != password || strings.Contains(l.name, "-")) && startsWithPortOrVersion(v.text):
		return 0, false
	case inAddress, quotedName && !all(v.text, isDigit), kindWords[l.before], l.name == "PASS":
		l.strength = ambiguous
	}
	l.link = colon
	return at, true
}

func startsWithPortOrVersion(text string) bool {
	text = strings.TrimPrefix(text, "v")
	digits := skip(text, 0, isDigit)
	return digits > 0 && digits <= 5 && !isAlnum(byteAt(text, digits))
}

// elementContent returns where the content begins if the word is the name in an XML start tag.
func elementContent(text string, word span) (at int, ok bool) {
	start := word.start
	if byteAt(text, start-1) == ':' {
		start = skipBack(text, start-1, isAlnum)
	}
	tagEnd := strings.IndexByte(text[word.end:], '>')
	if byteAt(text, start-1) != '<' || tagEnd < 0 {
		return 0, false
	}
	at = word.end + tagEnd + 1
	// A usage line has <password> too, with a blank after it and no end tag.
	return skip(text, at, oneOf(" \n")), !oneOf(" \n@:")(byteAt(text, at)) || strings.Contains(text[at:], "</")
}

// enclosed finds a value that may have blanks in it without being quoted.
func (l label) enclosed(text string, word span, at int) (span, bool) {
	line, _, _ := strings.Cut(near(text, at)[at:], "\n")
	upTo := func(end string) (span, bool) {
		n := strings.Index(line, end)
		return span{at, at + n}, n > 0
	}
	first := valueAt(near(text, at), at)
	isPhrase := l.link == assigned && endsWithAny(strings.ToLower(l.name), "passphrase", "mnemonic")
	isSettingLine := l.link != spoken && byteAt(text, at-1) == ' ' && startsLine(text, word.start)
	switch opening := byteAt(text, word.start-1); {
	case strings.HasSuffix(strings.ToLower(l.name), "cookie") && l.link != spoken && strings.Contains(first.text, "="):
		return span{first.start, skip(text, first.start, func(c byte) bool { return c != '\n' && c != ']' && !isQuote(c) })}, true
	case l.strength != password, first.quoted:
	case opening == '<':
		return upTo("</")
	case strings.HasPrefix(line, "{") && text[at-1] == '=':
		// ODBC's braces, in which "}}" is one brace.
		n := strings.Index(strings.ReplaceAll(line, "}}", "  "), "}")
		return span{at, at + n + 1}, n > 0
	case opening == ';' && l.link == assigned:
		return upTo(";")
	case (isPhrase || isSettingLine) && l.marks(first) && all(line, isPassphraseByte):
		return span{at, at + len(line)}, true
	}
	return span{}, false
}

var isPassphraseByte = alnumOr(" !")

func startsLine(text string, at int) bool {
	at = skipBack(text, at, isBlank)
	return at == 0 || text[at-1] == '\n'
}

var schemes = wordSet("bearer basic token digest negotiate ntlm apikey api-key key splunk ssws oauth bot sharedkey geniekey")

// skipScheme passes over the "Bearer" of an Authorization header, after which any value is the credential.
func (l *label) skipScheme(text string, at int) int {
	v := valueAt(text, at)
	scheme, _, _ := strings.Cut(text[v.start:], " ")
	next := v.start + len(scheme) + 1
	if l.link == spoken || !schemes[strings.ToLower(scheme)] || next >= len(text) || !strings.Contains(strings.ToLower(l.name), "auth") {
		return at
	}
	l.strength, l.link = password, colon
	return next
}

// Variables masks the value that a text gives any of these variables, there and wherever else it stands.
func Variables(text string, names []string) string {
	if len(names) == 0 {
		return text
	}
	wanted := wordSet(strings.Join(names, " "))
	var found []span
	var values []string
	for word := range runs(text, isNameByte) {
		if !wanted[word.of(text)] {
			continue
		}
		l := label{name: word.of(text), strength: password}
		if at, ok := l.follow(near(text, word.end), word); ok {
			if v := valueAt(near(text, at), at); l.marks(v) && !NamesHostOrUser(l.name, v.text) {
				found, values = append(found, v.span), append(values, v.text)
			}
		}
	}
	return mask(text, append(found, NewValues(values, nil).findWhole(text)...))
}
