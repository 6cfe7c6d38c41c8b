package paste

import (
	"math"
	"slices"
	"strings"
)

// cutRow splits a row whose cells may hold anything. It is not trusted if an empty cell may have shifted the others.
func (s *scanner) cutRow(l line) (row cells, trusted bool) {
	if row := cutAtTitles(s.table.header, l.Text); row != nil {
		return row, true
	}
	columns, texts := columnGap().Split(s.table.header, -1), columnGap().Split(l.Text, -1)
	if len(columns) == 1 {
		columns = s.table.columns
	}
	// Below a blank line, only an age tells a row from a note.
	if words := strings.Fields(l.Text); len(texts) == 1 && !isProse(l.Text) && (!s.afterBlank() || slices.ContainsFunc(words, isAge)) {
		texts = words
	}
	row = cells{}
	for i, text := range texts[:min(len(texts), len(columns))] {
		row[columns[i]] = text
	}
	return row, len(texts) >= len(columns)
}

// cutAtTitles cuts a row where the header's titles begin. It returns nil if the row is not aligned with them.
func cutAtTitles(header, text string) cells {
	starts := append([]int{0}, columnStarts(line{Text: header})...)
	if len(starts) < 2 || len(text) <= starts[1] {
		return nil
	}
	row := cells{}
	for i, start := range starts {
		end := math.MaxInt
		if i+1 < len(starts) {
			end = starts[i+1]
		}
		title := head(header, end)[start:]
		cell := head(text, end)[min(start, len(text)):]
		value := strings.TrimSpace(cell)
		beginsLate := value != "" && cell[0] == ' '
		runsOver := end < len(text) && text[end-1] != ' '
		if beginsLate || runsOver {
			return nil
		}
		row[strings.TrimSpace(title)] = value
	}
	return row
}
