from changegate.model.review import Attestation


def attestations(subjects, gaps, phase=None):
    """As the workflow makes them, for a person who was shown `gaps`."""
    return tuple(
        Attestation(
            by="steward",
            subject=subject,
            note="Checked.",
            gaps=[gap.key for gap in gaps if gap.subject == subject],
            phase=phase,
        )
        for subject in subjects
    )
