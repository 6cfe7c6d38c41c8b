package rule

import (
	"strings"

	"github.com/whystuck/whystuck/internal/kube"
)

// AddMemoryLimits states the limits of containers that cannot even start for lack of memory.
func (p *Pass) AddMemoryLimits(v *Verdict, containers ...kube.Container) {
	for _, c := range containers {
		limit := c.Resources.Limits.Memory()
		if limit.IsZero() {
			continue
		}
		v.AddDetail("%s has a memory limit of %s", c.Title(), limit)
		if amount, milli := strings.CutSuffix(limit.String(), "m"); milli {
			v.AddDetail("the suffix m means thousandths of a byte; %sMi was probably meant", amount)
		} else if limit.Value() < 1<<16 {
			v.AddDetail("a number with no unit means bytes")
		}
	}
}
