from memoryadmin.accounts.journal import files
from memoryadmin.accounts.models import JournalFault, JournalFile
from memoryadmin.database.sweep_task import sweep


@sweep("accounts.tend_journal", JournalFile.objects.all(), JournalFault.objects.all())
def tend_journal() -> None:
    files.tend()
