from pathlib import Path

RELEASES = Path(__file__).parent
SECRET = "The secret of the stored releases, whose data is fictional"
ERASED_SINCE = "john-doe"  # the stored journal has his erasure, and the backup his data
