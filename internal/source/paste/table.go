package paste

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/whystuck/whystuck/internal/evidence/snapshot"
)

// layout is the columns of a table. A row is split by what its cells must
// look like, which works where spaces were collapsed and where cells are empty.
type layout struct {
	columns []string
	// row matches a row as kubectl prints it, and edited one in which cells were blanked out or a note was added.
	row, edited func() *regexp.Regexp
	// kind is what the columns alone say that the rows are.
	kind string
}

// cells is one row, by column. A column that is there with nothing in it has an empty cell.
type cells map[string]string

func (c cells) has(column string) bool {
	_, shown := c[column]
	return shown
}

const (
	quantityCell = `\d[\d.]*(?:[kKMGTPE]i?|m)?`
	modesCell    = `(?:R[WO][OX]P?,?)+`
	labelsCell   = `[\w./-]+=\S*|<none>`
	addressCell  = `[\dxX*]+(?:\.[\dxX*]+){3}|[0-9a-f]*:[0-9a-f:]+|<\w+>|n/a`
	quotaCell    = `[\w./-]+: \S+/[^\s,]+(?:,? +[\w./-]+: \S+/[^\s,]+)*`
)

// cellForms say what a column holds. Those of mayBeEmpty can be blank, or lose a "<none>" to a web page that took it for a tag.
var (
	cellForms = map[string]string{
		"NAMESPACE": `[a-z0-9][a-z0-9-]*`, "NAME": `(?:[a-z][\w.]*/)?[a-z0-9][\w.:*-]*(?: \(default\))?`,
		"READY": `\d+(?:/\d+)?|True|False|Unknown`, "STATUS": `[A-Z][\w:/,.-]*`, "RESTARTS": `\d+(?: \((?:` + someTime + `)? ?ago\))?`, "AGE": someTime,
		"DESIRED": `\d+`, "CURRENT": `\d+`, "UP-TO-DATE": `\d+`, "AVAILABLE": `\d+`, "COMPLETIONS": `\d+/\d+(?: of \d+)?`, "DURATION": span,
		"IP": addressCell, "NODE": `[a-zA-Z0-9][\w.-]*|<none>|n/a`, "NOMINATED NODE": `[a-z0-9][\w.-]*|<none>`, "READINESS GATES": `\d+/\d+|<none>`,
		"LABELS": labelsCell, "NODE SELECTOR": labelsCell, "ROLES": `[a-z][a-z,-]*|<none>`, "VERSION": `v\d\S*`, "OS-IMAGE": `.*?`,
		"VOLUME": `[a-z0-9][\w.-]*`, "CAPACITY": quantityCell, "ACCESS MODES": modesCell, "ACCESSMODES": modesCell, "CLAIM": `[a-z0-9-]+/[\w.-]+`,
		"STORAGECLASS": `[a-z0-9][\w.-]*`, "VOLUMEATTRIBUTESCLASS": `<unset>|[a-z][\w.-]*`, "REASON": `[A-Z]\w+`, "ALLOWED DISRUPTIONS": `\d+`,
		"SCHEDULE": `@\w+(?: \w+)?|(?:\S+ +){4}\S+`, "TIMEZONE": `<none>|[A-Z][\w/+-]*`, "SUSPEND": `True|False`, "LAST SCHEDULE": span + `|<none>`,
		"REQUEST": quotaCell, "LIMIT": quotaCell, "ENDPOINTS": `\S+(?: \+ \d+ more\.\.\.)?`, "MESSAGE": `.*`,
	}
	mayBeEmpty = []string{
		"IP", "NODE", "NOMINATED NODE", "READINESS GATES", "NODE SELECTOR", "ROLES", "VERSION", "EXTERNAL-IP", "VOLUME", "CAPACITY", "ACCESS MODES", "ACCESSMODES", "CLAIM",
		"STORAGECLASS", "VOLUMEATTRIBUTESCLASS", "REASON", "DURATION", "TIMEZONE", "LAST SCHEDULE", "REQUEST", "LIMIT", "ENDPOINTS", "PF",
	}
	twoWords = []string{
		"NOMINATED NODE", "READINESS GATES", "ACCESS MODES", "RECLAIM POLICY", "LAST SEEN", "NODE SELECTOR", "MIN AVAILABLE", "MAX UNAVAILABLE", "ALLOWED DISRUPTIONS", "LAST SCHEDULE", "CREATED AT",
	}
)

// kindsByColumns tells a table by columns that no other has together. The first match counts.
var kindsByColumns = []struct{ kind, columns string }{
	{"Pod", "READY,STATUS"}, {"Pod", "STATUS,RESTARTS"}, {"Node", "STATUS,VERSION"}, {"Node", "STATUS,ROLES"},
	{"PersistentVolume", "CAPACITY,CLAIM"}, {"PersistentVolumeClaim", "STATUS,VOLUME"}, {"StorageClass", "PROVISIONER"},
	{"DaemonSet", "DESIRED,NODE SELECTOR"}, {"Deployment", "UP-TO-DATE,AVAILABLE"}, {"ReplicaSet", "DESIRED,CURRENT,READY"}, {"Job", "COMPLETIONS"}, {"CronJob", "SCHEDULE,SUSPEND"},
	{"PodDisruptionBudget", "ALLOWED DISRUPTIONS"}, {"ResourceQuota", "REQUEST,LIMIT"}, {"Secret", "TYPE,DATA"}, {"ConfigMap", "DATA"}, {"ServiceAccount", "SECRETS"},
	{"Service", "CLUSTER-IP"}, {"EndpointSlice", "ADDRESSTYPE"}, {"Endpoints", "ENDPOINTS"}, {"PriorityClass", "GLOBAL-DEFAULT"}, {"RuntimeClass", "HANDLER"},
	{"VolumeAttachment", "ATTACHER,ATTACHED"}, {"CSIDriver", "ATTACHREQUIRED"}, {"ResourceSlice", "DRIVER,POOL"}, {"Event", "REASON,MESSAGE"},
}

func newLayout(columns []string) *layout {
	l := &layout{columns: columns}
	for _, known := range kindsByColumns {
		if l.kind == "" && !slices.ContainsFunc(strings.Split(known.columns, ","), func(c string) bool { return !slices.Contains(columns, c) }) {
			l.kind = known.kind
		}
	}
	l.row = sync.OnceValue(func() *regexp.Regexp { return l.compile(false) })
	l.edited = sync.OnceValue(func() *regexp.Regexp { return l.compile(true) })
	return l
}

// compile gives an expression with a group for each column.
func (l *layout) compile(edited bool) *regexp.Regexp {
	// The columns after the age are often cut off.
	essential := slices.Index(l.columns, "AGE")
	if essential < 0 || l.kind == "Pod" {
		essential = max(slices.Index(l.columns, "STATUS"), min(1, len(l.columns)-1))
	}
	// A count of containers and a status tell a pod's row, whatever stands around them.
	unmistakable := edited && l.kind == "Pod" && slices.Contains(l.columns, "READY")
	expression, rest := "^", `(?:(?:<-|#|\.\.\.|…).*)?`
	for i, column := range l.columns {
		form, known := cellForms[column]
		switch {
		case !known:
			form = `\S+`
		case !edited, column == "STATUS":
		case column == "READY" && unmistakable:
			form = `\d+/\d+`
		case column == "NAME", column == "NAMESPACE":
			form = anyName + `(?: \(default\))?|\S+(?: \S+){1,3} `
		case column != "READY":
			form += `|(?:[\w.-]*/)?(?:` + redactedText + `)(?:/\S+)?`
		}
		if expression += `(?:(` + form + `)(?: +|$))`; i > essential || slices.Contains(mayBeEmpty, column) || (unmistakable && column == "NAME") {
			expression += "?"
		}
	}
	if unmistakable {
		rest = `.*`
	}
	return regexp.MustCompile(expression + rest + "$")
}

// split returns nil if the line is not a row.
func (l *layout) split(text string) cells { return l.cells(l.row().FindStringSubmatch(text)) }

// splitEdited is split for a row in which someone has blanked out cells.
func (l *layout) splitEdited(text string) cells {
	if len(text) > 1000 || isSentence(text) {
		return nil
	}
	m := l.edited().FindStringSubmatch(text)
	// What looks like a note may be a second row.
	if m == nil || len(podCells().FindAllStringIndex(text, 2)) > 1 {
		return nil
	}
	row := l.cells(m)
	if slices.Contains(l.columns, "NAME") && row["NAME"] == "" {
		row["NAME"] = snapshot.Unnamed
	}
	return row
}

func (l *layout) cells(m []string) cells {
	if m == nil {
		return nil
	}
	row := make(cells, len(l.columns))
	for i, column := range l.columns {
		switch cell := strings.TrimSpace(m[i+1]); {
		case cell == "<none>", cell == "<unset>", cell == "n/a":
			row[column] = ""
		// Any other blank may be a column that was cut off.
		case cell != "", column == "STORAGECLASS":
			row[column] = cell
		}
	}
	return row
}

var headerWord = pattern(`^[A-Z%][A-Z0-9%/()_.-]*$`)

// parseHeader returns the columns that the line heads, or nil.
func parseHeader(text string) []string {
	if len(text) > 600 || len(text) < 8 || text[0] > 'Z' || (text[1] > 'Z' && text[1] != '_') {
		return nil
	}
	var columns []string
	for words := strings.Fields(text); len(words) > 0; words = words[1:] {
		if !headerWord().MatchString(words[0]) {
			return nil
		}
		if len(words) > 1 && slices.Contains(twoWords, words[0]+" "+words[1]) {
			words[1] = words[0] + " " + words[1]
			words = words[1:]
		}
		columns = append(columns, words[0])
	}
	if len(columns) < 2 || len(columns) > 24 || !slices.ContainsFunc(columns, func(c string) bool { return c == "NAME" || c == "POD" || c == "MESSAGE" }) {
		return nil
	}
	return columns
}

// usual are the layouts that a row with no header may have. The first two are a pod's.
var usual = sync.OnceValue(func() (layouts []*layout) {
	for _, header := range []string{
		"NAME READY STATUS RESTARTS AGE IP NODE NOMINATED NODE READINESS GATES LABELS",
		"NAME STATUS ROLES AGE VERSION INTERNAL-IP EXTERNAL-IP OS-IMAGE LABELS",
		"NAME STATUS VOLUME CAPACITY ACCESS MODES STORAGECLASS VOLUMEATTRIBUTESCLASS AGE VOLUMEMODE",
		"NAME CAPACITY ACCESS MODES RECLAIM POLICY STATUS CLAIM STORAGECLASS VOLUMEATTRIBUTESCLASS REASON AGE VOLUMEMODE",
		"NAME READY UP-TO-DATE AVAILABLE AGE",
		"NAME DESIRED CURRENT READY UP-TO-DATE AVAILABLE NODE SELECTOR AGE",
		"NAME DESIRED CURRENT READY AGE",
		"NAME MIN AVAILABLE MAX UNAVAILABLE ALLOWED DISRUPTIONS AGE",
		"NAME PROVISIONER RECLAIMPOLICY VOLUMEBINDINGMODE ALLOWVOLUMEEXPANSION AGE",
	} {
		layouts = append(layouts, newLayout(parseHeader(header)), newLayout(parseHeader("NAMESPACE "+header)))
	}
	return layouts
})

var (
	nodeStatus   = pattern(`^(?:Not)?Ready(?:,SchedulingDisabled)?$|^Unknown$`)
	volumeStatus = pattern(`^(?:Pending|Bound|Lost|Terminating|Available|Released|Failed)$`)
	budgetCell   = pattern(`^(?:\d+%?|N/A)$`)
	podCells     = pattern(`(?:^| )\d+/\d+ +[A-Z]`)
	rowLike      = pattern(`^[a-z0-9][\w./:*-]* +(?:[a-z0-9][\w./:*-]* +)?(?:\d|N/A|(?:Not)?Ready|Unknown|Pending|Bound|Lost|Terminating|(?:\(default\) +\S+ +)?(?:Delete|Retain) )`)
)

// headless reads a row that has no header above it, if what it holds leaves no doubt about its kind.
func headless(text string) (kind string, row cells, ok bool) {
	if len(text) > 4000 {
		return "", nil, false
	}
	if rowLike().MatchString(text) {
		if kind, row, ok = usualRow(text); ok {
			return kind, row, true
		}
	}
	row = redactedPodRow(text)
	return "Pod", row, row != nil
}

// redactedPodRow reads the whole row of a pod whose name or namespace was blanked out, or returns nil.
func redactedPodRow(text string) cells {
	if !podCells().MatchString(text[:min(len(text), 200)]) {
		return nil
	}
	plausible := func(name string) bool {
		return name == "" || objectName().MatchString(name) || (len(name) > 2 && redactedWord().MatchString(name))
	}
	for _, l := range usual()[:2] {
		if row := l.splitEdited(text); podStatus(row["STATUS"]) && row["RESTARTS"] != "" && plausible(row["NAMESPACE"]) && plausible(row["NAME"]) {
			return row
		}
	}
	return nil
}

func usualRow(text string) (kind string, row cells, ok bool) {
	for _, l := range usual() {
		if row = l.split(text); row == nil {
			continue
		}
		switch l.kind {
		case "Pod":
			ok = strings.Contains(row["READY"], "/") && (row["RESTARTS"] != "" || podStatus(row["STATUS"]))
		case "Node":
			ok = nodeStatus().MatchString(row["STATUS"]) && row["VERSION"] != "" && row["NAMESPACE"] == ""
		case "PersistentVolumeClaim", "PersistentVolume":
			// A namespace or a pod can be Terminating or Pending too, but has nothing between that and its age.
			ok = volumeStatus().MatchString(row["STATUS"]) && row["VOLUME"]+row["CAPACITY"]+row["STORAGECLASS"] != ""
		case "StorageClass":
			ok = row["NAMESPACE"] == "" && (row["VOLUMEBINDINGMODE"] == "Immediate" || row["VOLUMEBINDINGMODE"] == "WaitForFirstConsumer")
		case "Deployment":
			ok = strings.Contains(row["READY"], "/")
		case "PodDisruptionBudget":
			ok = budgetCell().MatchString(row["MIN AVAILABLE"]) && budgetCell().MatchString(row["MAX UNAVAILABLE"]) && (row["MIN AVAILABLE"] == "N/A" || row["MAX UNAVAILABLE"] == "N/A")
		default:
			ok = !strings.Contains(row["READY"], "/")
		}
		if ok {
			return l.kind, row, true
		}
	}
	return "", nil, false
}

// loose reads a line of custom columns with no header: a pod's generated name, its status, and perhaps its node.
func loose(text string) (cells, bool) {
	words := strings.Fields(text)
	if len(words) < 2 || len(words) > 4 || !generated().MatchString(words[0]) {
		return nil, false
	}
	row := cells{"NAME": words[0]}
	for _, word := range words[1:] {
		_, age := parseSpan(word)
		switch {
		case podStatus(word):
			row["STATUS"] = word
		case age:
			row["AGE"] = word
		case word == "<none>":
		case objectName().MatchString(word) && strings.ContainsAny(word, "-.0123456789"):
			row["NODE"] = word
		default:
			return nil, false
		}
	}
	return row, row["STATUS"] != ""
}
