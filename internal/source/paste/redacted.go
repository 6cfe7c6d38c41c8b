package paste

import "strings"

const (
	// bracketed is a placeholder that may have spaces in it: <pod name>, [REDACTED], ${POD}, {{ name }}.
	bracketed = `<[^<>]{1,40}>|\[[^\[\]]{1,40}\]|\{\{?[^{}]{1,40}\}\}?|\([^()]{1,40}\)`
	// redactedText is a word of which all or a part was blanked out.
	redactedText = `[\w.-]*(?:(?:` + bracketed + `|[^\w\s<>()\[\]{}/,:;"'=.-]|\.\.\.|--|__|[xX]{2})[\w.-]*)+|[A-Z][A-Z0-9_-]{2,}`
	// anyName is whatever may stand where a name must be.
	anyName = `(?:` + bracketed + `|\S)+`
)

var (
	redactedWord = pattern(`^(?:` + redactedText + `)$`)
	// standIn is a placeholder that would pass for a name.
	standIn = pattern(`(?:^|[-.])(?:xx+|yyy+|zzz+|redacted|censored|anonymi[sz]ed|obfuscated)(?:$|[-.])|xxxx|\.\.\.|^(?:hidden|masked|removed|omitted|pod-?name)$`)
	// randomSuffix is the end that the API server gives a generated name.
	randomSuffix = pattern(`-[b-df-hj-np-tv-xz2-9]{5}$`)
)

// isName is true of an object's name, whole or blanked out.
func isName(text string) bool {
	return objectName().MatchString(text) || redactedWord().MatchString(text)
}

// isRedacted is true of a placeholder, and of a name of which a part was blanked out.
func isRedacted(name string) bool {
	return name != "" && (!objectName().MatchString(name) || standIn().MatchString(name))
}

// isAmbiguous is true of a redacted name that may stand for several objects.
func isAmbiguous(name string) bool {
	return isRedacted(name) && (!randomSuffix().MatchString(name) || strings.HasSuffix(name, "xxx"))
}
