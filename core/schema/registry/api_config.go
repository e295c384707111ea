package registry

// In these routes an empty subject is the registry as a whole.

type levelBody struct {
	Level string `json:"compatibility"`
}

type levelReply struct {
	Level level `json:"compatibilityLevel"`
}

func getLevel(c *catalog, q *request) (levelReply, error) {
	if q.subject != "" && c.subjects[q.subject].Level == "" && !q.defaultToGlobal {
		return levelReply{}, refuse(levelNotSet, "Subject '%s' does not have subject-level compatibility configured", q.subject)
	}
	return levelReply{c.levelOf(q.subject)}, nil
}

func (r *Registry) setLevel(q *request) (levelBody, error) {
	body, err := readBody[levelBody](q)
	if err != nil {
		return body, err
	}
	l, err := parseLevel(body.Level)
	if err != nil {
		return body, err
	}
	return write(q.Context(), r, func(c *catalog, planned edits) (levelBody, error) {
		c.putLevel(planned, q.subject, l)
		return levelBody{string(l)}, c.checkRoom(planned)
	})
}

// resetLevel answers with the level as it was.
func resetLevel(c *catalog, planned edits, q *request) (levelReply, error) {
	if q.subject != "" && c.subjects[q.subject].Level == "" {
		return levelReply{}, refuse(subjectNotFound, "Subject '%s' not found.", q.subject)
	}
	c.putLevel(planned, q.subject, "")
	return levelReply{c.levelOf(q.subject)}, nil
}

func (c *catalog) putLevel(planned edits, subjectName string, l level) {
	if subjectName == "" {
		planned[levelEntry] = string(l)
		return
	}
	s := c.subjects[subjectName]
	s.Level = l
	planned.putSubject(subjectName, s)
}

type modeReply struct {
	Mode string `json:"mode"`
}

func getMode(q *request) (modeReply, error) {
	if q.subject != "" && !q.defaultToGlobal {
		return modeReply{}, refuse(modeNotSet, "Subject '%s' does not have subject-level mode configured", q.subject)
	}
	return modeReply{"READWRITE"}, nil
}

type verdict struct {
	Compatible bool     `json:"is_compatible"`
	Messages   []string `json:"messages,omitzero"`
}

// checkCompatibility judges against one version or, if the path has none, as a registration would.
func (r *Registry) checkCompatibility(q *request) (verdict, error) {
	s, err := q.schema()
	if err != nil {
		return verdict{}, err
	}
	return readingNewest(r, func(c *catalog, q *request) (verdict, error) { return c.judge(q, s) })(q)
}

func (c *catalog) judge(q *request, s Schema) (verdict, error) {
	n, err := c.consider(s, q.normalize)
	if err != nil {
		return verdict{}, err
	}
	rivals := c.rivals(q.subject)
	if _, registered := c.find(q.subject, n, liveOnly); registered && q.version == 0 {
		rivals = nil
	} else if q.version > 0 || q.version == latest && len(rivals) > 0 {
		v, err := c.version(q.subject, q.version, liveOnly)
		if err != nil {
			return verdict{}, err
		}
		rivals = []version{v}
	}
	reasons, err := c.clashes(q.Context(), n, c.levelOf(q.subject), rivals)
	result := verdict{Compatible: len(reasons) == 0}
	if q.verbose {
		result.Messages = append([]string{}, reasons...)
	}
	return result, err
}
