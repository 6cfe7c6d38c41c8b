package files

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

var (
	mustGatherLog   = regexp.MustCompile(`(?:^|/)namespaces/([^/]+)/pods/([^/]+)/([^/]+)/[^/]+/logs/(current|previous)\.log$`)
	troubleshootLog = regexp.MustCompile(`(?:^|/)cluster-resources/pods/logs/([^/]+)/([^/]+)/([^/]+?)(?:-(previous))?\.log$`)
	logTime         = regexp.MustCompile(`^\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+) `)

	namespacedLists = []*regexp.Regexp{
		regexp.MustCompile(`(?:^|/)namespaces/([^/]+)/[^/]+/[^/]+\.yaml$`),
		regexp.MustCompile(`(?:^|/)cluster-resources/[^/]+/([^/]+)\.json$`),
		regexp.MustCompile(`(?:^|/)([^/]+)/(?:pods|events|deployments|replicasets|daemonsets|services|replication-controllers)\.(?:json|yaml)$`),
	}
)

// namespaceOf returns the namespace that a list's place in a bundle stands for. An empty list does not say.
func namespaceOf(file string) string {
	for _, layout := range namespacedLists {
		if m := layout.FindStringSubmatch(file); m != nil {
			return m[1]
		}
	}
	return ""
}

var (
	listFile   = regexp.MustCompile(`(?:^|/)(?:cluster-resources/([^/]+)/[^/]+|([^/]+))\.(?:json|ya?ml)$`)
	bundleList = regexp.MustCompile(`(?:^|/)cluster-resources/([a-z-]+)(?:/[^/]+)?\.json$`)
	// noElements is how the older bundle tools write an empty list.
	noElements = regexp.MustCompile(`\A\s*(?:null|\[\s*\]|\{\s*\})\s*\z`)
)

// resourceOf returns what a file's place in a support bundle says that it lists, or nil.
func resourceOf(file string) *snapshot.Resource {
	m := bundleList.FindStringSubmatch(file)
	if m == nil || strings.HasSuffix(file, "-errors.json") {
		return nil
	}
	// The collector's names are such as "pods", "pvcs" and "storage-classes".
	name := strings.ReplaceAll(m[1], "-", "")
	return cmp.Or(snapshot.ResourceCalled(name), snapshot.ResourceCalled(strings.TrimSuffix(name, "s")))
}

// isNamedLikeDump is true if the file's name says that it is a dump, so that evidence is lost if it cannot be read.
func (e entry) isNamedLikeDump() bool {
	m := listFile.FindStringSubmatch(e.path)
	if m == nil || strings.HasSuffix(e.path, "-errors.json") {
		return false
	}
	return e.named || snapshot.Kind(m[1]+m[2]).Resource() != nil
}

// isExpected is true of a file that must not be passed over in silence.
func (e entry) isExpected() bool { return e.named || e.isNamedLikeDump() }

// readBundleFile is true, and has read the file, if it is one whose meaning comes from its place in a bundle.
func (l *loader) readBundleFile(e entry, in *bufio.Reader) bool {
	m := mustGatherLog.FindStringSubmatch(e.path)
	if m == nil {
		m = troubleshootLog.FindStringSubmatch(e.path)
	}
	switch {
	case m != nil:
		l.readLog(snapshot.Log{Namespace: m[1], Pod: m[2], Container: m[3], Previous: m[4] == "previous"}, in)
	case path.Base(e.path) == "timestamp" && !e.named:
		l.readTimestamp(in)
	case strings.HasSuffix(e.path, "cluster-resources/pods-errors.json"):
		l.readPodErrors(e, in)
	default:
		return false
	}
	return true
}

func (l *loader) readLog(log snapshot.Log, in *bufio.Reader) {
	eachLine(in, log.Append)
	for i, line := range log.Lines {
		log.Lines[i] = logTime.ReplaceAllString(line, "")
	}
	l.builder.AddLog(log)
}

// readTimestamp reads the times at which must-gather began and ended, which it writes in Go's own form.
// The first is the safe one: nothing can then look older than it was when it was read.
func (l *loader) readTimestamp(in *bufio.Reader) {
	first, _ := in.ReadString('\n')
	text, _, _ := strings.Cut(strings.TrimSpace(first), " m=")
	if taken, err := time.Parse("2006-01-02 15:04:05.999999999 -0700 MST", text); err == nil {
		l.builder.TakenAt(taken)
	}
}

func (l *loader) readPodErrors(e entry, in io.Reader) {
	text, _ := io.ReadAll(io.LimitReader(in, 4096))
	if len(bytes.TrimSpace(text)) > 0 && !noElements.Match(text) {
		l.builder.Damaged(e.name, "the bundle's collector could not list all pods: "+phrase.Quote(string(text)))
	}
}

// eachLine calls take for every line. Of a very long line it gives only the start.
func eachLine(in *bufio.Reader, take func(string)) {
	continued := false
	for {
		line, more, err := in.ReadLine()
		if err != nil {
			return
		}
		if !continued {
			take(string(line))
		}
		continued = more
	}
}
