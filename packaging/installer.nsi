; Lobula's installer for Windows. windows.py defines the upper-case names.
;
;   setup.exe [/S] [/AllUsers | /CurrentUser] [/D=folder]
;
; It never asks for elevation, so that anyone can install for themselves.

Target ${TARGET}
SetCompressor ${COMPRESSOR}
RequestExecutionLevel user
ManifestDPIAware true
ManifestSupportedOS Win10
AllowSkipFiles off

!include FileFunc.nsh
!include LogicLib.nsh
!include MUI2.nsh
!include WinVer.nsh
!include x64.nsh

!define PRODUCT_KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\Lobula"
!define WINDOW "$INSTDIR\lobula-window.exe"
; Windows' own codes, which deployment tools can put into words.
!define ERROR_SHARING_VIOLATION 32
!define ERROR_ELEVATION_REQUIRED 740
!define ERROR_OLD_WIN_VERSION 1150

Name "Lobula"
OutFile "${OUT}"
BrandingText "Lobula ${VERSION}"
VIProductVersion "${VERSION}.0"
VIAddVersionKey ProductName "Lobula"
VIAddVersionKey ProductVersion "${VERSION}"
VIAddVersionKey FileDescription "Lobula installer"
VIAddVersionKey FileVersion "${VERSION}"
VIAddVersionKey LegalCopyright "See ${NOTICES}"

!ifdef SIGN
    !finalize '${SIGN} "%1"' = 0
    !uninstfinalize '${SIGN} "%1"' = 0
!endif

Var ForWhom

!define MUI_ICON "${PICTURES}\lobula.ico"
!define MUI_UNICON "${PICTURES}\lobula.ico"
!define MUI_WELCOMEFINISHPAGE_BITMAP "${PICTURES}\panel.bmp"
!define MUI_WELCOMEPAGE_TITLE "Install Lobula ${VERSION}"
!define MUI_WELCOMEPAGE_TEXT "Lobula outlines breast lesions and studies their shape. It is for \
    research and teaching, and is not a medical device. It never uses the network.$\n$\n\
    It will be installed for $ForWhom, in:$\n$INSTDIR$\n$\n\
    An earlier version there is replaced. Studies and readings are left as they are."
!insertmacro MUI_PAGE_WELCOME
!insertmacro MUI_PAGE_INSTFILES
!define MUI_FINISHPAGE_TITLE "Lobula is installed"
!define MUI_FINISHPAGE_TEXT "You will find it in the Start menu."
!define MUI_FINISHPAGE_RUN "${WINDOW}"
!define MUI_FINISHPAGE_RUN_TEXT "Open Lobula now"
!define MUI_PAGE_CUSTOMFUNCTION_SHOW OfferToRun
!insertmacro MUI_PAGE_FINISH
!define MUI_UNCONFIRMPAGE_TEXT_TOP "Lobula will be removed. Studies, readings and settings stay."
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

!macro Refuse code message
    MessageBox MB_OK|MB_ICONSTOP "${message}" /SD IDOK
    SetErrorLevel ${code}
    Quit
!macroend

!macro RequireAdministrator
    UserInfo::GetAccountType
    Pop $0
    ${If} $0 != "Admin"
        !insertmacro Refuse ${ERROR_ELEVATION_REQUIRED} \
            "To do this for all users, right-click this program and choose Run as administrator."
    ${EndIf}
!macroend

; A running program's file cannot be opened for writing. Half replaced, it could lose work.
!macro RequireClosed program
    ${DoWhile} ${FileExists} "$INSTDIR\${program}"
        ClearErrors
        FileOpen $0 "$INSTDIR\${program}" a
        ${IfNot} ${Errors}
            FileClose $0
            ${Break}
        ${EndIf}
        ${IfNot} ${Cmd} `MessageBox MB_RETRYCANCEL|MB_ICONEXCLAMATION \
            "Lobula is open, perhaps for another user. Close it, then retry." /SD IDCANCEL IDRETRY`
            SetErrorLevel ${ERROR_SHARING_VIOLATION}
            Quit
        ${EndIf}
    ${Loop}
!macroend

; Only what was installed goes, since someone may have saved a study beside it.
!macro RemoveProgram
    !insertmacro RequireClosed lobula-window.exe
    !insertmacro RequireClosed lobula.exe
    RMDir /r "$INSTDIR\${RUNTIME}"
    Delete "$INSTDIR\lobula.exe"
    Delete "${WINDOW}"
    Delete "$INSTDIR\${NOTICES}"
    Delete "$INSTDIR\uninstall.exe"
!macroend

!macro Associate suffix
    WriteRegStr SHCTX "Software\Classes\.${suffix}" "" "Lobula.${suffix}"
    WriteRegStr SHCTX "Software\Classes\Lobula.${suffix}" "" "${KIND_${suffix}}"
    WriteRegStr SHCTX "Software\Classes\Lobula.${suffix}\DefaultIcon" "" '"${WINDOW}",0'
    WriteRegStr SHCTX "Software\Classes\Lobula.${suffix}\shell\open\command" "" '"${WINDOW}" "%1"'
!macroend

!macro Dissociate suffix
    DeleteRegKey SHCTX "Software\Classes\.${suffix}"
    DeleteRegKey SHCTX "Software\Classes\Lobula.${suffix}"
!macroend

!macro ForEachFileKind step
    !insertmacro ${step} lobula-study
    !insertmacro ${step} lobula-answers
    !insertmacro ${step} lobula-readings
    ${RefreshShellIcons}
!macroend

!macro GivenSwitch name
    ${GetParameters} $0
    ClearErrors
    ${GetOptions} $0 "${name}" $0
!macroend

Function .onInit
    ${IfNot} ${AtLeastWin10}
    ${OrIfNot} ${RunningX64}
        !insertmacro Refuse ${ERROR_OLD_WIN_VERSION} "Lobula needs 64-bit Windows 10 or later."
    ${EndIf}
    SetRegView 64

    ; Without a switch: for all users if elevated, unless that would pass over this user's own copy.
    UserInfo::GetAccountType
    Pop $0
    ReadRegStr $1 HKCU "${PRODUCT_KEY}" InstallLocation
    ReadRegStr $2 HKLM "${PRODUCT_KEY}" InstallLocation
    StrCpy $ForWhom "you"
    ${If} $0 == "Admin"
        ${If} $1 == ""
        ${OrIf} $2 != ""
            StrCpy $ForWhom "all users"
        ${EndIf}
    ${EndIf}
    !insertmacro GivenSwitch /CurrentUser
    ${IfNotThen} ${Errors} ${|} StrCpy $ForWhom "you" ${|}
    !insertmacro GivenSwitch /AllUsers
    ${IfNotThen} ${Errors} ${|} StrCpy $ForWhom "all users" ${|}

    ${If} $ForWhom == "all users"
        !insertmacro RequireAdministrator
        SetShellVarContext all
        StrCpy $1 "$PROGRAMFILES64\Lobula"
    ${Else}
        StrCpy $1 "$LOCALAPPDATA\Programs\Lobula"
    ${EndIf}
    ${IfThen} $INSTDIR == "" ${|} ReadRegStr $INSTDIR SHCTX "${PRODUCT_KEY}" InstallLocation ${|}
    ${IfThen} $INSTDIR == "" ${|} StrCpy $INSTDIR $1 ${|}
FunctionEnd

; Started from an elevated installer, Lobula would keep its work in the administrator's profile.
Function OfferToRun
    ${If} $ForWhom == "all users"
        SendMessage $mui.FinishPage.Run ${BM_SETCHECK} ${BST_UNCHECKED} 0
        ShowWindow $mui.FinishPage.Run ${SW_HIDE}
    ${EndIf}
FunctionEnd

Section
    !insertmacro RemoveProgram
    SetOutPath "$INSTDIR"
    File /r "${SOURCE}\*"
    WriteUninstaller "$INSTDIR\uninstall.exe"
    CreateShortcut /NoWorkingDir "$SMPROGRAMS\Lobula.lnk" "${WINDOW}"
    !insertmacro ForEachFileKind Associate

    WriteRegStr SHCTX "${PRODUCT_KEY}" DisplayName "Lobula"
    WriteRegStr SHCTX "${PRODUCT_KEY}" DisplayVersion "${VERSION}"
    WriteRegStr SHCTX "${PRODUCT_KEY}" DisplayIcon "${WINDOW}"
    WriteRegStr SHCTX "${PRODUCT_KEY}" InstallLocation "$INSTDIR"
    WriteRegStr SHCTX "${PRODUCT_KEY}" UninstallString '"$INSTDIR\uninstall.exe"'
    WriteRegStr SHCTX "${PRODUCT_KEY}" QuietUninstallString '"$INSTDIR\uninstall.exe" /S'
    WriteRegDWORD SHCTX "${PRODUCT_KEY}" EstimatedSize ${KILOBYTES}
    WriteRegDWORD SHCTX "${PRODUCT_KEY}" NoModify 1
    WriteRegDWORD SHCTX "${PRODUCT_KEY}" NoRepair 1
SectionEnd

Function un.onInit
    SetRegView 64
    ReadRegStr $0 HKLM "${PRODUCT_KEY}" InstallLocation
    ${If} $0 == $INSTDIR
        !insertmacro RequireAdministrator
        SetShellVarContext all
    ${EndIf}
FunctionEnd

Section Uninstall
    !insertmacro RemoveProgram
    RMDir "$INSTDIR"
    ; The entries may belong to a later copy in another folder.
    ReadRegStr $0 SHCTX "${PRODUCT_KEY}" InstallLocation
    ${If} $0 == $INSTDIR
        Delete "$SMPROGRAMS\Lobula.lnk"
        !insertmacro ForEachFileKind Dissociate
        DeleteRegKey SHCTX "${PRODUCT_KEY}"
    ${EndIf}
SectionEnd
