"""The two SVDs: revising them for each event, and refitting them now and then."""
