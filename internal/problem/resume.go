package problem

import "context"

type resumeKey struct{}

// Resume marks the calls that are given the context as steps of attention in tiles. See Attention.Resumes.
func Resume(ctx context.Context) context.Context { return context.WithValue(ctx, resumeKey{}, true) }

// Resuming reports whether a context, which may be nil, comes from Resume.
func Resuming(ctx context.Context) bool { return ctx != nil && ctx.Value(resumeKey{}) != nil }
