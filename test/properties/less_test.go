package properties

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/whystuck/whystuck/internal/api/cause"
	"github.com/whystuck/whystuck/internal/api/finding"
)

func TestLessEvidenceNeverMakesAFindingSurerOrDifferent(t *testing.T) {
	forEachCase(t, func(t *testing.T, c testCase) {
		variants := c.draw(c.withLess(t), 20)
		if len(variants) == 0 {
			return
		}
		before := c.findings(t, c.files)
		for _, v := range variants {
			for _, fault := range faults(before, c.findings(t, v.files), v.lacksEvent()) {
				t.Errorf("without %s: %s", v.change, fault)
			}
		}
	})
}

// faults compares the findings about each subject. One may be lost, become less sure, or appear where there was none.
func faults(before, after []finding.Finding, lacksEvent bool) (faults []string) {
	for _, now := range after {
		if was, found := surest(before, now); found {
			if now.Confidence.Rank() > was.Confidence.Rank() {
				faults = append(faults, fmt.Sprintf("%s of %s rises from %s to %s", now.Cause, now.Subject, was.Confidence, now.Confidence))
			}
			continue
		}
		if mayTakeThePlaceOfAnother(now, lacksEvent) {
			continue
		}
		for _, was := range before {
			_, remains := surest(after, was)
			bothConfirmed := was.Confidence == finding.Confirmed && now.Confidence == finding.Confirmed
			if was.Subject == now.Subject && bothConfirmed && !remains {
				faults = append(faults, fmt.Sprintf("%s of %s turns into %s", was.Cause, now.Subject, now.Cause))
			}
		}
	}
	return faults
}

// symptoms are the causes that say only what is plainly seen, and that were just as true before.
// A container that is killed by its probe is in a crash loop, whether or not the evidence says why.
var symptoms = []cause.Code{
	cause.CrashLoop, cause.JobFailed, cause.ClaimUnbound, cause.VolumeAttach, cause.InvalidManifest, cause.Unexplained,
}

var quotedEvent = regexp.MustCompile(`^[A-Z]\w+(?: ×\d+)?(?:, \S+ ago|, just now)?: `)

// mayTakeThePlaceOfAnother has the two exceptions to the property. One is a symptom. The other is a cause that
// another event names: a list with the later failure removed is a true picture of the time when the earlier one held.
func mayTakeThePlaceOfAnother(f finding.Finding, lacksEvent bool) bool {
	quotesEvent := slices.ContainsFunc(f.Evidence, func(e finding.Evidence) bool { return quotedEvent.MatchString(e.Text) })
	return slices.Contains(symptoms, f.Cause) || (lacksEvent && quotesEvent)
}

func (v variant) lacksEvent() bool { return strings.HasPrefix(v.change, "Event ") }

// surest returns the surest of the findings that have the subject and the cause of another.
func surest(findings []finding.Finding, like finding.Finding) (best finding.Finding, found bool) {
	for _, f := range findings {
		isAlike := f.Subject == like.Subject && f.Cause == like.Cause
		if isAlike && (!found || f.Confidence.Rank() > best.Confidence.Rank()) {
			best, found = f, true
		}
	}
	return best, found
}

// withLess takes away one thing at a time: a file, a kind, a pod or an event of a dump, or a block or an event of a text.
func (c testCase) withLess(t *testing.T) (variants []variant) {
	for i, f := range c.files {
		if len(c.files) > 1 {
			variants = append(variants, variant{f.name, slices.Delete(slices.Clone(c.files), i, i+1)})
		}
		var parts map[string]string
		if d, isDump := parseDump(f.content); isDump {
			parts = lessOfDump(t, d)
		} else if utf8.ValidString(f.content) {
			parts = lessOfText(f.content)
		}
		for _, part := range slices.Sorted(maps.Keys(parts)) {
			variants = append(variants, variant{part + " in " + f.name, c.with(i, parts[part])})
		}
	}
	return variants
}

// maxParts bounds the copies that are made of a large file.
const maxParts = 30

// lessOfDump returns what is left of a list without each of its parts.
// Objects of most kinds go only all together, because a list that lacks one of them says that it does not exist.
func lessOfDump(t *testing.T, d dump) map[string]string {
	partOf := func(object unstructured.Unstructured) string {
		if kind := object.GetKind(); kind == "Pod" || kind == "Event" {
			return kind + " " + object.GetName()
		}
		return "every " + object.GetKind()
	}
	rest := map[string]string{}
	for _, object := range d.objects {
		part := partOf(object)
		if _, done := rest[part]; d.isList && !done && len(rest) < maxParts {
			rest[part] = d.without(func(other unstructured.Unstructured) bool { return partOf(other) == part }).print(t, "json")
		}
	}
	return rest
}

var (
	commandLine = regexp.MustCompile(`^\S*(?: ?[$#%>❯] )?(?:kubectl|k|oc) `)
	eventLine   = regexp.MustCompile(`(?:^|\s)(?:Normal|Warning) +[A-Z]\w+ `)
)

// lessOfText returns what is left of a text without each event, and without each command with its output.
func lessOfText(text string) map[string]string {
	lines := strings.SplitAfter(text, "\n")
	rest := map[string]string{}
	for i, line := range lines {
		end, part := i+1, "Event"
		if commandLine.MatchString(line) {
			part = "command"
			for end < len(lines) && !commandLine.MatchString(lines[end]) && !strings.HasPrefix(lines[end], "```") {
				end++
			}
		} else if !eventLine.MatchString(line) || isLastEvent(lines, i) {
			continue
		}
		if len(rest) < maxParts {
			rest[fmt.Sprintf("%s at line %d", part, i+1)] = strings.Join(slices.Concat(lines[:i], lines[end:]), "")
		}
	}
	return rest
}

// isLastEvent is true of the last of several events. Without it the list is not less evidence, but that of an earlier time.
func isLastEvent(lines []string, i int) bool {
	isEvent := func(i int) bool { return i >= 0 && i < len(lines) && eventLine.MatchString(lines[i]) }
	return isEvent(i-1) && !isEvent(i+1)
}
