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
	row, edited lazyRegexp
	// kind is what the columns alone say that the rows are.
	kind string
}

// cells is one row, by column. A column that is there with nothing in it has an empty cell.
type cells map[string]string

func (c cells) has(column string) bool {
	_, shown := c[column]
	return shown
}

// hasConditionStatus tells a custom resource's row from a pod's. Many have the columns READY and STATUS too.
func (c cells) hasConditionStatus() bool {
	isBoolean := func(cell string) bool { return cell == "True" || cell == "False" }
	return isBoolean(c["READY"]) || isBoolean(c["STATUS"])
}

const (
	quantityCell = `\d[\d.]*(?:[kKMGTPE]i?|m)?`
	modesCell    = `(?:R[WO][OX]P?,?)+`
	labelsCell   = `[\w./-]+=\S*|<none>`
	addressCell  = `[\dxX*]+(?:\.[\dxX*]+){3}|[0-9a-f]*:[0-9a-f:]+|<\w+>|n/a`
	quotaCell    = `[\w./-]+: \S+/[^\s,]+(?:,? +[\w./-]+: \S+/[^\s,]+)*`
)

// cellForms say what a column holds. Any other holds one word.
var cellForms = map[string]string{
	"NAMESPACE":             `[a-z0-9][a-z0-9-]*`,
	"NAME":                  `(?:[a-z][\w.]*/)?[a-z0-9][\w.:*-]*(?: \(default\))?`,
	"READY":                 `\d+(?:/\d+)?|True|False|Unknown`,
	"STATUS":                `[A-Z][\w:/,.-]*`,
	"RESTARTS":              `\d+(?: \((?:` + someTime + `)? ?ago\))?`,
	"AGE":                   someTime,
	"DESIRED":               `\d+`,
	"CURRENT":               `\d+`,
	"UP-TO-DATE":            `\d+`,
	"AVAILABLE":             `\d+`,
	"COMPLETIONS":           `\d+/\d+(?: of \d+)?`,
	"DURATION":              span,
	"IP":                    addressCell,
	"NODE":                  `[a-zA-Z0-9][\w.-]*|<none>|n/a`,
	"NOMINATED NODE":        `[a-z0-9][\w.-]*|<none>`,
	"READINESS GATES":       `\d+/\d+|<none>`,
	"LABELS":                labelsCell,
	"NODE SELECTOR":         labelsCell,
	"ROLES":                 `[a-z][a-z,-]*|<none>`,
	"VERSION":               `v\d\S*`,
	"OS-IMAGE":              `.*?`,
	"VOLUME":                `[a-z0-9][\w.-]*`,
	"CAPACITY":              quantityCell,
	"ACCESS MODES":          modesCell,
	"ACCESSMODES":           modesCell,
	"CLAIM":                 `[a-z0-9-]+/[\w.-]+`,
	"STORAGECLASS":          `[a-z0-9][\w.-]*`,
	"VOLUMEATTRIBUTESCLASS": `<unset>|[a-z][\w.-]*`,
	"REASON":                `[A-Z]\w+`,
	"ALLOWED DISRUPTIONS":   `\d+`,
	"SCHEDULE":              `@\w+(?: \w+)?|(?:\S+ +){4}\S+`,
	"TIMEZONE":              `<none>|[A-Z][\w/+-]*`,
	"SUSPEND":               `True|False`,
	"LAST SCHEDULE":         span + `|<none>`,
	"REQUEST":               quotaCell,
	"LIMIT":                 quotaCell,
	"ENDPOINTS":             `\S+(?: \+ \d+ more\.\.\.)?`,
	"MESSAGE":               `.*`,
}

var (
	// mayBeEmpty are the columns whose cells can be blank, or lose a "<none>" to a web page that took it for a tag.
	mayBeEmpty = setOf(`IP, NODE, NOMINATED NODE, READINESS GATES, NODE SELECTOR, ROLES, VERSION, EXTERNAL-IP, VOLUME, CAPACITY,
		ACCESS MODES, ACCESSMODES, CLAIM, STORAGECLASS, VOLUMEATTRIBUTESCLASS, REASON, DURATION, TIMEZONE, LAST SCHEDULE,
		REQUEST, LIMIT, ENDPOINTS, PF`)
	twoWordTitles = setOf(`NOMINATED NODE, READINESS GATES, ACCESS MODES, RECLAIM POLICY, LAST SEEN, NODE SELECTOR,
		MIN AVAILABLE, MAX UNAVAILABLE, ALLOWED DISRUPTIONS, LAST SCHEDULE, CREATED AT`)
)

// kindsByColumns tells a table by columns that no other has together. The first match counts.
var kindsByColumns = []struct{ kind, columns string }{
	{releaseKind, "REVISION,CHART"},
	{"Pod", "READY,STATUS"},
	{"Pod", "STATUS,RESTARTS"},
	{"Node", "STATUS,VERSION"},
	{"Node", "STATUS,ROLES"},
	{"PersistentVolume", "CAPACITY,CLAIM"},
	{"PersistentVolumeClaim", "STATUS,VOLUME"},
	{"StorageClass", "PROVISIONER"},
	{"DaemonSet", "DESIRED,NODE SELECTOR"},
	{"Deployment", "UP-TO-DATE,AVAILABLE"},
	{"ReplicaSet", "DESIRED,CURRENT,READY"},
	{"Job", "COMPLETIONS"},
	{"CronJob", "SCHEDULE,SUSPEND"},
	{"PodDisruptionBudget", "ALLOWED DISRUPTIONS"},
	{"ResourceQuota", "REQUEST,LIMIT"},
	{"Secret", "TYPE,DATA"},
	{"ConfigMap", "DATA"},
	{"ServiceAccount", "SECRETS"},
	{"Service", "CLUSTER-IP"},
	{"EndpointSlice", "ADDRESSTYPE"},
	{"Endpoints", "ENDPOINTS"},
	{"PriorityClass", "GLOBAL-DEFAULT"},
	{"RuntimeClass", "HANDLER"},
	{"VolumeAttachment", "ATTACHER,ATTACHED"},
	{"CSIDriver", "ATTACHREQUIRED"},
	{"ResourceSlice", "DRIVER,POOL"},
	{"Event", "REASON,MESSAGE"},
}

func newLayout(columns []string) *layout {
	l := &layout{columns: columns, kind: kindByColumns(columns)}
	l.row = sync.OnceValue(func() *regexp.Regexp { return l.compile(false) })
	l.edited = sync.OnceValue(func() *regexp.Regexp { return l.compile(true) })
	return l
}

func kindByColumns(columns []string) string {
	isMissing := func(column string) bool { return !slices.Contains(columns, column) }
	for _, known := range kindsByColumns {
		if !slices.ContainsFunc(strings.Split(known.columns, ","), isMissing) {
			return known.kind
		}
	}
	return ""
}

// compile gives an expression with a group for each column.
func (l *layout) compile(edited bool) *regexp.Regexp {
	// A count of containers and a status tell a pod's row, whatever stands around them.
	isEditedPod := edited && l.kind == "Pod" && slices.Contains(l.columns, "READY")
	lastRequired := l.lastRequiredColumn()
	expression := "^"
	for i, column := range l.columns {
		form := cellForm(column, edited)
		if isEditedPod && column == "READY" {
			form = `\d+/\d+`
		}
		expression += `(?:(` + form + `)(?: +|$))`
		if i > lastRequired || mayBeEmpty[column] || (isEditedPod && column == "NAME") {
			expression += "?"
		}
	}
	note := `(?:(?:<-|#|\.\.\.|…).*)?`
	if isEditedPod {
		note = `.*`
	}
	return regexp.MustCompile(expression + note + "$")
}

// lastRequiredColumn returns the index after which columns are often cut off: that of the age, or of a pod's status.
func (l *layout) lastRequiredColumn() int {
	if age := slices.Index(l.columns, "AGE"); age >= 0 && l.kind != "Pod" {
		return age
	}
	return max(slices.Index(l.columns, "STATUS"), 1)
}

// cellForm returns the expression for a cell. In an edited row, any cell but the state may be a placeholder.
func cellForm(column string, edited bool) string {
	form, known := cellForms[column]
	switch {
	case !known:
		return `\S+`
	case !edited, column == "STATUS", column == "READY":
		return form
	case column == "NAME", column == "NAMESPACE":
		return anyName + `(?: \(default\))?|\S+(?: \S+){1,3} `
	}
	return form + `|(?:[\w.-]*/)?(?:` + redactedText + `)(?:/\S+)?`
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
	if len(text) < 8 || len(text) > 600 {
		return nil
	}
	if beginsInLowerCase := text[0] > 'Z' || (text[1] > 'Z' && text[1] != '_'); beginsInLowerCase {
		return nil
	}
	var columns []string
	for word := range strings.FieldsSeq(text) {
		if !headerWord().MatchString(word) {
			return nil
		}
		if last := len(columns) - 1; last >= 0 && twoWordTitles[columns[last]+" "+word] {
			columns[last] += " " + word
		} else {
			columns = append(columns, word)
		}
	}
	namesRows := func(column string) bool { return column == "NAME" || column == "POD" || column == "MESSAGE" }
	if len(columns) < 2 || len(columns) > 24 || !slices.ContainsFunc(columns, namesRows) {
		return nil
	}
	return columns
}

// splitAtGaps splits a row at its wide gaps. The result is nil unless that gives each column a cell.
func splitAtGaps(columns []string, text string) cells {
	values := columnGap().Split(text, len(columns))
	if len(values) != len(columns) {
		return nil
	}
	row := cells{}
	for i, column := range columns {
		if values[i] != "<none>" && values[i] != "-" {
			row[column] = values[i]
		}
	}
	return row
}
