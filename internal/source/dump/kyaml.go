package dump

// addKYAML takes a line of a document in KYAML. kubectl always prints a list's items between the same lines,
// so that they can be decoded one by one. A document that is laid out otherwise is decoded in one piece.
func (s *yamlSplitter) addKYAML(text []byte) error {
	if !s.kyaml {
		s.kyaml = true
		s.afterKYAML = false
		s.outerLine = s.line
	}
	switch line := string(text); {
	case line == "  items: [{" && !s.listed:
		s.listed, s.inKYAMLItems = true, true
		s.beginKYAMLItem()
		return nil
	case line == "  }, {" && s.inKYAMLItems:
		err := s.endKYAMLItem()
		s.beginKYAMLItem()
		return err
	case line == "  }]," && s.inKYAMLItems:
		s.inKYAMLItems = false
		return s.endKYAMLItem()
	case s.inKYAMLItems:
		return s.append(&s.items[0].text, text)
	case line == "}":
		s.outer = append(s.outer, text...)
		err := s.endDocument()
		s.afterKYAML = true
		return err
	}
	return s.append(&s.outer, text)
}

func (s *yamlSplitter) beginKYAMLItem() {
	s.items = []piece{{text: []byte("{\n"), yaml: true, item: true, line: s.line}}
}

func (s *yamlSplitter) endKYAMLItem() error {
	s.items[0].text = append(s.items[0].text, '}')
	return s.flushItems(1)
}
