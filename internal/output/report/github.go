package report

import (
	"fmt"
	"strings"

	"github.com/whystuck/whystuck/internal/api/finding"
)

// The escapes of GitHub's workflow commands, which keep text from becoming a command of its own.
var (
	commandData     = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A")
	commandProperty = strings.NewReplacer("%", "%25", "\r", "%0D", "\n", "%0A", ":", "%3A", ",", "%2C")
)

// annotations writes the report as annotations for GitHub Actions.
func annotations(r *finding.Report) string {
	var b strings.Builder
	for _, f := range r.Findings {
		where := ""
		if file, line := place(f.Location); file != "" && file != finding.Stdin {
			where = fmt.Sprintf("file=%s,line=%d,", commandProperty.Replace(file), line)
		}
		fmt.Fprintf(&b, "::%s %stitle=%s::%s\n", level(f), where, f.Cause, commandData.Replace(remark(f)))
	}
	for _, line := range byReason(r.Unchecked) {
		fmt.Fprintf(&b, "::notice title=Not checked::%s\n", commandData.Replace(line))
	}
	return b.String() + verdict(r) + "\n"
}
