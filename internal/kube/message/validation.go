package message

import (
	"strconv"
	"strings"
)

var (
	quotedValue = lazy(`(Invalid|Unsupported|Duplicate) value: `)
	// plainValue is a value that is too small to be a credential, such as a port.
	plainValue   = lazy(`^(?:-?\d{1,5}|true|false|null|"")$`)
	strictError  = lazy(`(?:unknown|duplicate) field "([^"]+)"`)
	noDryRun     = lazy(`does not support dry run`)
	escalation   = lazy(`is attempting to grant RBAC permissions not currently held`)
	portTaken    = lazy(`provided port is already allocated`)
	cannotExpand = lazy(`only dynamically provisioned pvc can be resized`)
)

// WithoutValues takes out of the API server's validation errors the values that they quote, which may be
// a secret or a whole object. It leaves small numbers, and the words that were meant as one of a fixed set.
func WithoutValues(text string) string {
	var kept strings.Builder
	var quoted []string
	for {
		m := quotedValue().FindStringSubmatchIndex(text)
		if m == nil {
			break
		}
		value := text[m[1] : m[1]+valueLength(text[m[1]:])]
		isString := strings.HasPrefix(value, `"`)
		// Where the server leaves the value out, an explanation follows at once.
		isProse := !strings.ContainsAny(value, `"{[(`) && strings.Contains(value, " ")
		if isProse || plainValue().MatchString(value) || (isString && text[m[2]:m[3]] != "Invalid") {
			kept.WriteString(text[:m[1]] + value)
		} else {
			kept.WriteString(strings.TrimSuffix(text[:m[1]], ": "))
			if isString {
				quoted = append(quoted, ": "+value, "")
			}
		}
		text = text[m[1]+len(value):]
	}
	// The explanation may end with the value again.
	return strings.NewReplacer(quoted...).Replace(kept.String() + text)
}

// valueLength returns the length of the value, in JSON or in Go's syntax, with which a text begins.
func valueLength(text string) int {
	depth := 0
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted, err := strconv.QuotedPrefix(text[i:])
			if err != nil {
				return len(text)
			}
			i += len(quoted) - 1
		case strings.IndexByte("{[(", c) >= 0:
			depth++
		case depth == 0 && strings.IndexByte(":,]", c) >= 0:
			return i
		case strings.IndexByte("}])", c) >= 0:
			depth--
		}
	}
	return len(text)
}

// StrictFields returns the paths of the fields that strict decoding has refused.
func StrictFields(text string) (fields []string) {
	for _, m := range strictError().FindAllStringSubmatch(text, -1) {
		fields = append(fields, m[1])
	}
	return fields
}

// NoDryRun is true of a refusal because a webhook has side effects, and so cannot be asked.
func NoDryRun(text string) bool { return noDryRun().MatchString(text) }

// Escalation is true of a refusal to let a user grant rights that they lack.
func Escalation(text string) bool { return escalation().MatchString(text) }

// PortTaken is true of a refusal of a nodePort that another Service has.
func PortTaken(text string) bool { return portTaken().MatchString(text) }

// CannotExpand is true of a refusal to enlarge a PVC whose StorageClass does not allow that.
func CannotExpand(text string) bool { return cannotExpand().MatchString(text) }
