package paste

import (
	"strings"
	"sync"

	"github.com/whystuck/whystuck/internal/kube"
	"github.com/whystuck/whystuck/internal/kube/podstate"
	"github.com/whystuck/whystuck/internal/text/phrase"
)

// usualLayouts are the layouts that a row with no header may have. The first two are a pod's.
var usualLayouts = sync.OnceValue(func() (layouts []*layout) {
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

// namedLayouts are those of rows whose cells do not tell their kind, so that a command or a prefix has to.
var namedLayouts = sync.OnceValue(func() map[string][]*layout {
	layouts := map[string][]*layout{}
	for _, known := range []struct{ kind, header string }{
		{"StatefulSet", "NAME READY AGE CONTAINERS IMAGES"},
		{"Job", "NAME STATUS COMPLETIONS DURATION AGE"},
		{"Job", "NAME COMPLETIONS DURATION AGE"},
		{"Namespace", "NAME STATUS AGE"},
		{"PersistentVolumeClaim", "NAME STATUS AGE"},
		{"Endpoints", "NAME ENDPOINTS AGE"},
		{"EndpointSlice", "NAME ADDRESSTYPE PORTS ENDPOINTS AGE"},
	} {
		plain, ofAllNamespaces := newLayout(parseHeader(known.header)), newLayout(parseHeader("NAMESPACE "+known.header))
		layouts[known.kind] = append(layouts[known.kind], plain, ofAllNamespaces)
	}
	return layouts
})

// parseNamedRow reads a row whose kind is that of its name's prefix, or else the one that was asked for.
func parseNamedRow(text, asked string, allNamespaces bool) (kind string, row cells) {
	if len(text) > 1000 {
		return "", nil
	}
	kind, _ = identifyRow(asked, cells{"NAME": phrase.FirstWord(text)})
	for _, l := range namedLayouts()[kind] {
		hasNamespace := l.columns[0] == "NAMESPACE"
		if row := l.split(text); row != nil && hasNamespace == allNamespaces {
			return kind, row
		}
	}
	return "", nil
}

var (
	nodeStatus   = pattern(`^(?:Not)?Ready(?:,SchedulingDisabled)?$|^Unknown$`)
	volumeStatus = pattern(`^(?:Pending|Bound|Lost|Terminating|Available|Released|Failed)$`)
	pdbCell      = pattern(`^(?:\d+%?|N/A)$`)
	podCells     = pattern(`(?:^| )\d+/\d+ +[A-Z]`)
	rowLike      = pattern(`^[a-z0-9][\w./:*-]* +(?:[a-z0-9][\w./:*-]* +)?(?:\d|N/A|(?:Not)?Ready|Unknown|` +
		`Pending|Bound|Lost|Terminating|(?:\(default\) +\S+ +)?(?:Delete|Retain) )`)
)

// parseHeadlessRow reads a row that has no header above it. The row is nil unless its cells leave no doubt about its kind.
func parseHeadlessRow(text string) (kind string, row cells) {
	if len(text) > 4000 {
		return "", nil
	}
	if rowLike().MatchString(text) {
		for _, l := range usualLayouts() {
			if row := l.split(text); row != nil && isRowOf(l.kind, row) {
				return l.kind, row
			}
		}
	}
	return "Pod", parseRedactedPodRow(text)
}

// isRowOf checks a row that fits the kind's layout for what only that kind has.
func isRowOf(kind string, row cells) bool {
	readyIsFraction := strings.Contains(row["READY"], "/")
	switch kind {
	case "Pod":
		return readyIsFraction && (row["RESTARTS"] != "" || podstate.IsStatus(row["STATUS"]))
	case "Node":
		return nodeStatus().MatchString(row["STATUS"]) && row["VERSION"] != "" && row["NAMESPACE"] == ""
	case "PersistentVolumeClaim", "PersistentVolume":
		// A namespace or a pod can be Terminating or Pending too, but has nothing between that and its age.
		return volumeStatus().MatchString(row["STATUS"]) && row["VOLUME"]+row["CAPACITY"]+row["STORAGECLASS"] != ""
	case "StorageClass":
		mode := row["VOLUMEBINDINGMODE"]
		return row["NAMESPACE"] == "" && (mode == "Immediate" || mode == "WaitForFirstConsumer")
	case "Deployment":
		return readyIsFraction
	case "PodDisruptionBudget":
		least, most := row["MIN AVAILABLE"], row["MAX UNAVAILABLE"]
		oneIsUnset := least == "N/A" || most == "N/A"
		return oneIsUnset && pdbCell().MatchString(least) && pdbCell().MatchString(most)
	}
	return !readyIsFraction
}

// parseRedactedPodRow reads the whole row of a pod whose name or namespace was blanked out, or returns nil.
func parseRedactedPodRow(text string) cells {
	if !podCells().MatchString(head(text, 200)) {
		return nil
	}
	mayBeName := func(name string) bool {
		isPlaceholder := len(name) > 2 && redactedWord().MatchString(name)
		return name == "" || objectName().MatchString(name) || isPlaceholder
	}
	for _, l := range usualLayouts()[:2] {
		row := l.splitEdited(text)
		hasState := podstate.IsStatus(row["STATUS"]) && row["RESTARTS"] != ""
		if hasState && mayBeName(row["NAMESPACE"]) && mayBeName(row["NAME"]) {
			return row
		}
	}
	return nil
}

// parseLoosePodRow reads custom columns with no header: a pod's generated name, its status, and perhaps its node and age.
func parseLoosePodRow(text string) cells {
	words := strings.Fields(text)
	if len(words) < 2 || len(words) > 4 {
		return nil
	}
	if _, isGenerated := kube.GrandparentName(words[0]); !isGenerated {
		return nil
	}
	row := cells{"NAME": words[0]}
	for _, word := range words[1:] {
		switch {
		case podstate.IsStatus(word):
			row["STATUS"] = word
		case isAge(word):
			row["AGE"] = word
		case objectName().MatchString(word) && strings.ContainsAny(word, "-.0123456789"):
			row["NODE"] = word
		case word != "<none>":
			return nil
		}
	}
	if row["STATUS"] == "" {
		return nil
	}
	return row
}
