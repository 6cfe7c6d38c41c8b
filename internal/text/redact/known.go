package redact

import (
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// Shortest is the least length at which a value can be told from ordinary text, and Longest the most that is looked for.
	Shortest = 6
	Longest  = 64 << 10
	// fragment is the least length at which a part of a value is recognised, and fragmented how much of a value is looked for in parts.
	fragment   = 8
	fragmented = 1024
)

// Values masks known secret values: whole or in part, and escaped, in base64 or in hexadecimal.
// It decodes the text rather than encode the values, so that neither their number nor their encodings cost time.
// A nil *Values has none. It is safe for concurrent use.
type Values struct {
	whole map[string]bool
	// lengths are those of the whole values, by their first bytes.
	lengths   map[string][]int
	fragments map[string]bool
	isPublic  func(string) bool
}

// NewValues prepares to mask values. isPublic, which may be nil, is true of a name that is shown anyway and so is left.
func NewValues(values []string, isPublic func(string) bool) *Values {
	if len(values) == 0 {
		return nil
	}
	v := &Values{whole: map[string]bool{}, lengths: map[string][]int{}, fragments: map[string]bool{}, isPublic: isPublic}
	for _, value := range values {
		v.add(strings.TrimSpace(value))
	}
	return v
}

// Marked returns what a label, a flag or its place in a URL marks as a credential within a setting or a command.
func Marked(setting string) (values []string) {
	for _, s := range slices.Concat(labelled(setting), userInfo(setting), webhooks(setting), phrases(setting)) {
		values = append(values, s.of(setting))
	}
	return values
}

// Parts returns the credentials within a secret value that is a URL, a connection string or a file, or is itself base64.
func Parts(value string) []string {
	var parts []string
	if isStructured(value) {
		parts = append(Marked(value), settingValues(value)...)
		for s := range runs(value, isBase64Byte) {
			if word := s.of(value); len(word) >= 2*fragment && !isName(word) {
				parts = append(parts, word[strings.LastIndexByte(word[:len(word)-fragment], '/')+1:])
			}
		}
	}
	for _, part := range append(slices.Clip(parts), value) {
		if plain, _ := unescape(part); plain != part {
			parts = append(parts, plain)
		}
		if plain, err := base64.StdEncoding.DecodeString(part); err == nil && utf8.Valid(plain) && Printable(string(plain)) == string(plain) {
			// A registry's "auth" is user:password.
			_, secret, _ := strings.Cut(string(plain), ":")
			parts = append(parts, string(plain), secret)
		}
	}
	return parts
}

// settingValues returns the values of a file's NAME=value lines, other than words, names and addresses.
func settingValues(file string) (values []string) {
	for line := range strings.Lines(file) {
		name, value, assigned := strings.Cut(strings.TrimPrefix(line, "export "), "=")
		value = strings.Trim(value, " \r\n\"'")
		if assigned && all(strings.TrimSpace(name), isNameByte) && !isPlain(value) {
			values = append(values, value)
		}
	}
	return values
}

// isStructured is true of a value that has parts which are no secret, such as a host or the names of fields.
func isStructured(value string) bool {
	return containsAny(value, "://", "\n", `":`, " -") || len(Marked(value)) > 0
}

func (v *Values) add(value string) {
	// To mask the word in "password authentication failed" would give that password away.
	if len(value) < Shortest || len(value) > Longest || v.whole[value] || strings.EqualFold(value, "password") {
		return
	}
	v.addWhole(value)
	if isStructured(value) {
		return
	}
	// SQL dialects and some shells repeat a word in upper case.
	if upper := strings.ToUpper(value); len(upper) == len(value) && !isName(value) {
		v.addWhole(upper)
	}
	for i := 0; i+fragment <= min(len(value), fragmented); i++ {
		v.fragments[value[i:i+fragment]] = true
	}
	// A form's encoding has a plus for a blank.
	v.add(strings.ReplaceAll(value, " ", "+"))
}

func (v *Values) addWhole(value string) {
	v.whole[value] = true
	if start := value[:Shortest]; !slices.Contains(v.lengths[start], len(value)) {
		v.lengths[start] = append(v.lengths[start], len(value))
	}
}

// Mask masks these values and nothing else.
func (v *Values) Mask(text string) string { return mask(text, v.find(text)) }

func (v *Values) find(text string) []span {
	if v == nil {
		return nil
	}
	return throughEscapes(text, func(text string) []span { return append(v.findPlain(text), v.findEncoded(text)...) })
}

func (v *Values) findPlain(text string) []span {
	return slices.DeleteFunc(append(v.findWhole(text), v.findFragments(text)...), func(s span) bool {
		return standsAsName(text, s) || v.isPublic != nil && v.isPublic(s.of(text))
	})
}

var wordsBeforeNames = wordSet("lookup host hostname enotfound user username role database")

// standsAsName is true of a name that the text uses as that of a host, a user, a database or an object, wherever it was kept.
func standsAsName(text string, s span) bool {
	if !isName(s.of(text)) || has(s.of(text), isUpper) {
		return false
	}
	before, rest := text[:s.start], text[s.end:]
	hasPort := strings.HasPrefix(rest, ":") && startsWithPortOrVersion(rest[1:])
	if strings.HasSuffix(before, ":") {
		// It may be the password in user:password.
		return false
	}
	label := strings.ToLower(labelBefore(text, s.start))
	isObject := strings.HasPrefix(rest, `" not found`) || strings.HasPrefix(rest, `" is forbidden`)
	return hasPort || isObject || wordsBeforeNames[label] || strings.HasSuffix(before, `server at "`)
}

func (v *Values) findWhole(text string) (found []span) {
	if v == nil {
		return nil
	}
	for at := 0; at+Shortest <= len(text); at++ {
		end := at
		for _, length := range v.lengths[text[at:at+Shortest]] {
			if at+length <= len(text) && v.whole[text[at:at+length]] {
				end = max(end, at+length)
			}
		}
		withinWord := isWord(text[at:end]) && (isLower(byteAt(text, at-1)) || isLower(byteAt(text, end)))
		if end > at && !withinWord {
			found, at = append(found, span{at, end}), end-1
		}
	}
	return found
}

// findFragments finds values that are quoted in part. A password may be made of words, so a part that reads like a name must be most of one.
func (v *Values) findFragments(text string) (found []span) {
	for at := 0; at+fragment <= len(text); at++ {
		last := at
		for last+fragment <= len(text) && v.fragments[text[last:last+fragment]] {
			last++
		}
		if last == at {
			continue
		}
		s := span{at, last - 1 + fragment}
		part, rest := s.of(text), text[s.end:]
		isCutShort := strings.HasPrefix(rest, "...") || strings.HasPrefix(rest, "…")
		beginsValue := slices.ContainsFunc(v.lengths[part[:Shortest]], func(length int) bool { return isCutShort || 4*len(part) >= 3*length && len(part) < length })
		isPrefix := beginsValue && !isLower(byteAt(rest, 0))
		if !isPlain(part) || len(part) >= 3*fragment || isPrefix {
			found = append(found, s)
		}
		at = last
	}
	return found
}

var urlAlphabet = strings.NewReplacer("-", "+", "_", "/")

// findEncoded finds the words that hold a value in base64, at any alignment, or in hexadecimal.
func (v *Values) findEncoded(text string) (found []span) {
	holdsValue := func(plain []byte, _ error) bool { return len(v.findPlain(string(plain))) > 0 }
	for s := range runs(text, isBase64Byte) {
		word := s.of(text)
		if len(word) < fragment || !has(word[1:], isUpper) {
			continue
		}
		for shift := range 4 {
			if holdsValue(base64.RawStdEncoding.DecodeString(urlAlphabet.Replace(word[shift:]))) {
				found = append(found, span{s.start, skip(text, s.end, oneOf("="))})
				break
			}
		}
	}
	for s := range runs(text, isHex) {
		if word := s.of(text); len(word) >= 2*Shortest && (holdsValue(hex.DecodeString(word)) || holdsValue(hex.DecodeString(word[1:]))) {
			found = append(found, s)
		}
	}
	return found
}
