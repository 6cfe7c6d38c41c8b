package clean

import (
	"strings"
	"testing"
)

func TestLines(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"Windows line ends", "a\r\n  b", "a\n  b"},
		{"colors", "\x1b[31mError\x1b[0m", "Error"},
		{"colors without their escape", "[31mError[0m", "Error"},
		{"a tab", "a\tb", "a  b"},
		{"cat -n", "    12\tName: a", "Name: a"},
		{"a quoted reply", "> >   Ready: True", "  Ready: True"},
		{"a wrapped cell is no quote", "a <none\n>  b", "a <none\n>  b"},
		{"a CI stamp", "2026-03-10T08:00:00.123Z   Ready", "  Ready"},
		{"typography and entities", "“a” &lt;none&gt;", `"a" <none>`},
		{"a k9s frame", "│ web  1/1 │", " web  1/1"},
		{"a k9s title", "┌─── Describe(shop/web) ───┐", "$ kubectl describe any web -n shop"},
		{"a Markdown table", "|web|1/1|", "web  1/1"},
		{"emphasis", "web **Error** <b>3</b>", "web Error 3"},
		{"a tag in a message", "expected <span> here", "expected <span> here"},
		{"HTML line breaks", "a<br>b<br/>c", "a\nb\nc"},
		{"Ansible", "\"stdout_lines\": [\n  \"a  b\",\n]", "\"stdout_lines\": [\na  b\n]"},
		{"fences", "```yaml\na: b\n```", "FENCE\na: b\nFENCE"},
		{"Jira's fences within lines", "See {code}kind: Pod\na: b{code} ok", "See\nFENCE\nkind: Pod\na: b\nFENCE\n ok"},
		{"a template is no fence", "failed with {code}", "failed with {code}"},
	} {
		var got []string
		for _, l := range Lines(t.Context(), c.text) {
			if l.Fence {
				l.Text = "FENCE"
			}
			got = append(got, strings.Repeat(" ", l.Indent)+l.Text)
		}
		if got := strings.Join(got, "\n"); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
