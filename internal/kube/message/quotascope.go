package message

import (
	"strings"

	"github.com/whystuck/whystuck/internal/text/phrase"
)

var quotaScopes = newTable(
	row{pattern: `^\[?\{PriorityClass In \[(?P<key>[^\]]+)\]\}\]?\.?$`, means: "with PriorityClass"},
	row{pattern: `^\[?\{PriorityClass NotIn \[(?P<key>[^\]]+)\]\}\]?\.?$`, means: "without PriorityClass"},
	row{pattern: `^\[?\{PriorityClass Exists \[\]\}\]?\.?$`, means: "with a PriorityClass"},
	row{pattern: `^\[?\{CrossNamespacePodAffinity Exists \[\]\}\]?\.?$`, means: "with affinity to pods in other namespaces"},
)

// QuotaScope says which pods the scope in a refusal selects: "with PriorityClass a or b". It is empty for an unknown scope.
func QuotaScope(detail string) string {
	fact := quotaScopes.factOf(detail)
	return strings.TrimSpace(fact.Means + " " + phrase.Either(strings.Fields(fact.Key)))
}
